-- Gradebook format 1, written by commit cfa035b. The learners are invented. Never regenerate it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, learner TEXT NOT NULL, digest TEXT NOT NULL,
    body TEXT NOT NULL /* Attempt */
);
INSERT INTO "attempts" VALUES(1,'Team 1','e37f9b4a905b05f56f63164a534a8f913cc22c239698272f876f46f7d19e51dc','{"learner":"Team 1","challenges":["double","triple"],"submitted":null,"flagged_late":false,"prefixes":{"double.py":"Team 1/","triple.py":"Team 1/"},"notes":[],"damaged":false,"id":1,"stored":"2027-01-06T20:28:04.883924Z"}');
INSERT INTO "attempts" VALUES(2,'cy','a5addffd86fef81a2cd803784dc00e8d0f85287dad16d09998b0fc41d4fd9012','{"learner":"cy","challenges":["double","triple"],"submitted":null,"flagged_late":false,"prefixes":{"double.py":"cy/"},"notes":[],"damaged":false,"id":2,"stored":"2027-01-06T20:28:04.884130Z"}');
INSERT INTO "attempts" VALUES(3,'zed','8f2b8bb48e1e6c72ea2e20882b9543fe74457fdc46d5c500bbe7c9476a11e2e8','{"learner":"zed","challenges":["double","triple"],"submitted":null,"flagged_late":false,"prefixes":{"double.py":"zed/"},"notes":[],"damaged":false,"id":3,"stored":"2027-01-06T20:28:04.884184Z"}');
INSERT INTO "attempts" VALUES(4,'dee','6ee8172d49460370ae62110ce87889683cb6c8612cea45b1bd63fbff37ab3496','{"learner":"dee","challenges":["double"],"submitted":"2027-01-06T20:28:20.075359Z","flagged_late":false,"prefixes":{},"notes":[],"damaged":false,"id":4,"stored":"2027-01-06T20:28:20.088639Z"}');
INSERT INTO "attempts" VALUES(5,'dee','e9d8cd1033ad480407248a5a3855220725dee17a4374b9e93f771b7895b4d266','{"learner":"dee","challenges":["double"],"submitted":"2027-01-06T20:28:22.092944Z","flagged_late":false,"prefixes":{},"notes":[],"damaged":false,"id":5,"stored":"2027-01-06T20:28:22.102186Z"}');
INSERT INTO "attempts" VALUES(6,'eli','5d5aea5226743bba2f287aefcd0d8bf5595ae7a0df6eb9bd50fb2772eba54b5d','{"learner":"eli","challenges":["triple"],"submitted":"2027-01-06T20:28:22.294865Z","flagged_late":false,"prefixes":{},"notes":[],"damaged":false,"id":6,"stored":"2027-01-06T20:28:22.307772Z"}');
CREATE TABLE files (
    attempt INTEGER NOT NULL REFERENCES attempts, path TEXT NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (attempt, path)
);
INSERT INTO "files" VALUES(1,'double.py',X'64656620646F75626C652878293A0A2020202072657475726E2032202A20780A');
INSERT INTO "files" VALUES(1,'triple.py',X'64656620747269706C652878293A0A2020202072657475726E2033202A20780A');
INSERT INTO "files" VALUES(2,'double.py',X'64656620646F75626C652878293A0A2020202072657475726E2078202A20780A');
INSERT INTO "files" VALUES(3,'double.py',X'64656620646F75626C652878293A0A2020202072657475726E2032202A20780A');
INSERT INTO "files" VALUES(4,'double.py',X'64656620646F75626C652878293A0A2020202072657475726E20300A');
INSERT INTO "files" VALUES(5,'double.py',X'64656620646F75626C652878293A0A2020202072657475726E2078202B20780A');
INSERT INTO "files" VALUES(6,'triple.py',X'64656620747269706C652878293A0A2020202072657475726E2033202A20780A');
CREATE TABLE outcomes (
    digest TEXT PRIMARY KEY, body TEXT NOT NULL /* Result, with no learner: many share one */
);
INSERT INTO "outcomes" VALUES('44a7aa92461999d9863f4a1f695b74340d11a452aa0f6f221ea88fd5191df8fe','{"learner":"","challenge":"triple","status":"passed","score":10.0,"max_score":10.0,"cases":[{"name":"three","hidden":false,"verdict":"passed","points":6.0,"max_points":6.0,"message":"","hint":"","detail":null},{"name":"zero","hidden":true,"verdict":"passed","points":4.0,"max_points":4.0,"message":"","hint":"","detail":null}],"diagnoses":[],"notes":[],"example":null,"hidden_remaining":0,"file":"triple.py","behaviour":"","reusable":true}');
INSERT INTO "outcomes" VALUES('6d6b4d20eeb7a94373cd3c2d0f91208377ea01c846973a184157a975f3a370bc','{"learner":"","challenge":"triple","status":"missing","score":null,"max_score":10.0,"cases":[],"diagnoses":[],"notes":["No file is named triple.py or defines triple."],"example":null,"hidden_remaining":0,"file":"","behaviour":"","reusable":true}');
INSERT INTO "outcomes" VALUES('a484ab6c6cb913ff8d714c891ec56822b593c618262c9d107b81374e86fd3fb9','{"learner":"","challenge":"double","status":"passed","score":10.0,"max_score":10.0,"cases":[{"name":"three","hidden":false,"verdict":"passed","points":6.0,"max_points":6.0,"message":"","hint":"","detail":null},{"name":"zero","hidden":true,"verdict":"passed","points":4.0,"max_points":4.0,"message":"","hint":"","detail":null}],"diagnoses":[],"notes":[],"example":null,"hidden_remaining":0,"file":"double.py","behaviour":"","reusable":true}');
INSERT INTO "outcomes" VALUES('144012cbf0eb3065378cea681d1dcf466857b77efadc9764252c5b66d3d9d6c8','{"learner":"","challenge":"double","status":"failed","score":4.0,"max_score":10.0,"cases":[{"name":"three","hidden":false,"verdict":"wrong","points":0.0,"max_points":6.0,"message":"Expected 6, got 9 (off by 3).","hint":"","detail":{"inputs":{"x":"3"},"expected":"6","actual":"9","output":"","traceback":""}},{"name":"zero","hidden":true,"verdict":"passed","points":4.0,"max_points":4.0,"message":"","hint":"","detail":null}],"diagnoses":[{"id":"squared","message":"You squared x."}],"notes":[],"example":null,"hidden_remaining":0,"file":"double.py","behaviour":"7cedaa78f5f9c17464de8a612181bd95","reusable":true}');
INSERT INTO "outcomes" VALUES('f03fd67ca33f10fa39e3dbd70af65c4f9d3774b8bd4331c99488077b59d1de2b','{"learner":"","challenge":"double","status":"failed","score":4.0,"max_score":10.0,"cases":[{"name":"three","hidden":false,"verdict":"wrong","points":0.0,"max_points":6.0,"message":"Expected 6, got 0 (off by 6).","hint":"","detail":{"inputs":{"x":"3"},"expected":"6","actual":"0","output":"","traceback":""}},{"name":"zero","hidden":true,"verdict":"passed","points":4.0,"max_points":4.0,"message":"","hint":"","detail":null}],"diagnoses":[],"notes":[],"example":null,"hidden_remaining":0,"file":"double.py","behaviour":"33589d87299406c0c8d4a054eb972bc4","reusable":true}');
CREATE TABLE people (id TEXT PRIMARY KEY, body TEXT NOT NULL /* Person */);
INSERT INTO "people" VALUES('Team 1','{"id":"Team 1","layout":"folder","name":"","email":"","aliases":[],"group":""}');
INSERT INTO "people" VALUES('cy','{"id":"cy","layout":"folder","name":"","email":"","aliases":[],"group":""}');
INSERT INTO "people" VALUES('zed','{"id":"zed","layout":"folder","name":"","email":"","aliases":[],"group":""}');
INSERT INTO "people" VALUES('dee','{"id":"dee","layout":"web","name":"Dee Novak","email":"dee@example.edu","aliases":["dee@example.edu"],"group":""}');
INSERT INTO "people" VALUES('eli','{"id":"eli","layout":"web","name":"Eli Sosa","email":"eli@example.edu","aliases":["eli@example.edu"],"group":""}');
CREATE TABLE remarks (
    id INTEGER PRIMARY KEY, learner TEXT NOT NULL, body TEXT NOT NULL /* Remark */
);
INSERT INTO "remarks" VALUES(1,'cy','{"kind":"override","learner":"cy","challenge":"double","points":7.0,"text":"","reason":"oral","author":"instructor","time":"2027-01-06T20:28:07.677293Z"}');
INSERT INTO "remarks" VALUES(2,'cy','{"kind":"comment","learner":"cy","challenge":"","points":null,"text":"See me in office hours.","reason":"","author":"instructor","time":"2027-01-06T20:28:09.091613Z"}');
INSERT INTO "remarks" VALUES(3,'zed','{"kind":"override","learner":"zed","challenge":"","points":3.0,"text":"","reason":"late","author":"instructor","time":"2027-01-06T20:28:11.258663Z"}');
INSERT INTO "remarks" VALUES(4,'zed','{"kind":"override","learner":"zed","challenge":"","points":null,"text":"","reason":"mistake","author":"instructor","time":"2027-01-06T20:28:13.790667Z"}');
CREATE TABLE results (
    id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL REFERENCES attempts, challenge TEXT NOT NULL,
    key TEXT NOT NULL, reusable INTEGER NOT NULL, versions TEXT NOT NULL, time TEXT NOT NULL,
    outcome TEXT NOT NULL REFERENCES outcomes
);
INSERT INTO "results" VALUES(1,1,'triple','4544f7aa66dc09253fc07ab619985cee',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"4778200d513f0535cc5f5ae965cd1904381d37e73d753585aeefb52e3faf88cf","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:06.066487+00:00','44a7aa92461999d9863f4a1f695b74340d11a452aa0f6f221ea88fd5191df8fe');
INSERT INTO "results" VALUES(2,2,'triple','a3041ec721bcbead421fda6ae7dd93d6',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"4778200d513f0535cc5f5ae965cd1904381d37e73d753585aeefb52e3faf88cf","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:06.189987+00:00','6d6b4d20eeb7a94373cd3c2d0f91208377ea01c846973a184157a975f3a370bc');
INSERT INTO "results" VALUES(3,3,'triple','edf78b24a80ef3dfddd59a0429ec34b1',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"4778200d513f0535cc5f5ae965cd1904381d37e73d753585aeefb52e3faf88cf","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:06.190160+00:00','6d6b4d20eeb7a94373cd3c2d0f91208377ea01c846973a184157a975f3a370bc');
INSERT INTO "results" VALUES(4,1,'double','8b56ca39ebdf766a50e1406580829ce4',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"6870557b528083ae99e53780af686e498a936c4aa4326805ea720827223329f9","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:06.190182+00:00','a484ab6c6cb913ff8d714c891ec56822b593c618262c9d107b81374e86fd3fb9');
INSERT INTO "results" VALUES(5,3,'double','c2762456ffdd775f6eb76ec1764f3483',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"6870557b528083ae99e53780af686e498a936c4aa4326805ea720827223329f9","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:06.190209+00:00','a484ab6c6cb913ff8d714c891ec56822b593c618262c9d107b81374e86fd3fb9');
INSERT INTO "results" VALUES(6,2,'double','5e5e1db49733726856fbe927fa74a317',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"6870557b528083ae99e53780af686e498a936c4aa4326805ea720827223329f9","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:06.190223+00:00','144012cbf0eb3065378cea681d1dcf466857b77efadc9764252c5b66d3d9d6c8');
INSERT INTO "results" VALUES(7,4,'double','4cc4d3fb027449032d1bf5d9ed3af70a',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"6870557b528083ae99e53780af686e498a936c4aa4326805ea720827223329f9","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:21.903953+00:00','f03fd67ca33f10fa39e3dbd70af65c4f9d3774b8bd4331c99488077b59d1de2b');
INSERT INTO "results" VALUES(8,5,'double','63e1b2dfd5cb56afddbb9ac4d43e2856',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"6870557b528083ae99e53780af686e498a936c4aa4326805ea720827223329f9","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:22.173669+00:00','a484ab6c6cb913ff8d714c891ec56822b593c618262c9d107b81374e86fd3fb9');
INSERT INTO "results" VALUES(9,6,'triple','ddcf60930982e415f64387b0fb6214f6',1,'{"judge":"0.1.0+9a73c15015f0","challenge":"4778200d513f0535cc5f5ae965cd1904381d37e73d753585aeefb52e3faf88cf","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-06T20:28:22.386842+00:00','44a7aa92461999d9863f4a1f695b74340d11a452aa0f6f221ea88fd5191df8fe');
CREATE TABLE settings (name TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "settings" VALUES('run','{"challenges":{"double":"/srv/course/challenges/double","triple":"/srv/course/challenges/triple"},"learners":["Team 1","cy","zed"],"strays":["notes.txt"],"roster":"/srv/course/roster.csv","join":{"members":{"Team 1":[{"id":"ada","name":"Ada Okafor","email":"ada@example.edu","aliases":["ada@example.edu"],"group":"Team 1","row":0},{"id":"ben","name":"Ben Ito","email":"ben@example.edu","aliases":["ben@example.edu"],"group":"Team 1","row":1}],"cy":[{"id":"cy","name":"Cy Marsh","email":"cy@example.edu","aliases":["cy@example.edu"],"group":"","row":2}]},"ambiguous":{},"missing":[{"id":"dee","name":"Dee Novak","email":"dee@example.edu","aliases":["dee@example.edu"],"group":"","row":3},{"id":"eli","name":"Eli Sosa","email":"eli@example.edu","aliases":["eli@example.edu"],"group":"","row":4}]},"column":null,"pages":true,"feedback_zip":false,"points":{"ada":{"double":10.0,"triple":10.0},"ben":{"double":10.0,"triple":10.0},"cy":{"double":7.0,"triple":null},"dee":{"double":null,"triple":null},"eli":{"double":null,"triple":null},"zed":{"double":10.0,"triple":null}}}');
INSERT INTO "settings" VALUES('web secret','"cec7b9f7f04d3e1379f9290405a357d99207bb6e006eb19e24ec5cc238ec9938"');
INSERT INTO "settings" VALUES('web policy file','{"deadline":"2020-01-01","timezone":"UTC","penalty":{"once":"50%"},"weights":{"triple":20.0}}');
INSERT INTO "settings" VALUES('policy','{"deadline":"2020-01-01","timezone":"UTC","penalty":{"once":"50%"},"extensions":{"dee":"2099-01-01"},"weights":{"triple":20.0}}');
CREATE TABLE web_accounts (
    role TEXT, id TEXT, revoked INTEGER NOT NULL DEFAULT 0, signed_in REAL, PRIMARY KEY (role, id)
);
INSERT INTO "web_accounts" VALUES('learner','dee',0,1.79926729988570117948e+09);
INSERT INTO "web_accounts" VALUES('learner','eli',0,1.79926730226250219347e+09);
INSERT INTO "web_accounts" VALUES('learner','cy',1,NULL);
INSERT INTO "web_accounts" VALUES('staff','Tam Reyes',0,1.79926730005005407328e+09);
CREATE TABLE web_drafts (
    role TEXT, id TEXT, challenge TEXT, code TEXT, PRIMARY KEY (role, id, challenge)
);
INSERT INTO "web_drafts" VALUES('learner','dee','double','def double(x):
    return x + x
');
INSERT INTO "web_drafts" VALUES('learner','dee','triple','def triple(x):
    # draft
');
INSERT INTO "web_drafts" VALUES('learner','eli','triple','def triple(x):
    return 3 * x
');
CREATE TABLE web_links (digest BLOB PRIMARY KEY, role TEXT, id TEXT);
INSERT INTO "web_links" VALUES(X'34ED3251FCCF78657C41F9563312CEB4200E07CD1FC2BC77505FC73FDF2E0871','learner','dee');
INSERT INTO "web_links" VALUES(X'B8427B29CAF7AAA7FE433AC5141AADB88FB890DB52F8F9CD85FEBA9B4BCBE066','learner','eli');
INSERT INTO "web_links" VALUES(X'CA0CD51B6C390740684480AF1EDAD84E1F146690D81B79E8BF14271A132318CD','staff','Tam Reyes');
CREATE TABLE web_sections_read (
    role TEXT, id TEXT, challenge TEXT, section INTEGER, PRIMARY KEY (role, id, challenge, section)
);
INSERT INTO "web_sections_read" VALUES('learner','dee','double',1);
CREATE TABLE web_sessions (digest BLOB PRIMARY KEY, role TEXT, id TEXT, expires REAL);
INSERT INTO "web_sessions" VALUES(X'9CE4E59C7518C65AF9DF71C671DB744C522F5A699874434BD6F3B621F5FBA769','learner','dee',1.80185929988570117943e+09);
INSERT INTO "web_sessions" VALUES(X'3AE33B4ED6B98FB4357F2509578F1D22E5852D1C3E0F53C373B7EE18A6D6024F','staff','Tam Reyes',1.80185930005005407331e+09);
INSERT INTO "web_sessions" VALUES(X'9794BC863FED366652F39947E453EE8F9733ADAEF9B0B68197A0C9B1B89768A2','learner','eli',1.80185930226250219342e+09);
CREATE INDEX attempts_by_learner ON attempts (learner);
CREATE INDEX results_by_attempt ON results (attempt, challenge);
CREATE INDEX results_by_key ON results (key);
CREATE INDEX remarks_by_learner ON remarks (learner)
;
COMMIT;
