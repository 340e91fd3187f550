-- A gradebook of format 1, with invented learners. Never regenerate it: later judges must open it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, learner TEXT NOT NULL, digest TEXT NOT NULL,
    body TEXT NOT NULL /* Attempt */
);
INSERT INTO "attempts" VALUES(1,'ada','a5addffd86fef81a2cd803784dc00e8d0f85287dad16d09998b0fc41d4fd9012','{"learner":"ada","challenges":["example"],"submitted":"2026-03-03T09:00:00","flagged_late":false,"prefixes":{"double.py":"HW_ada_attempt_2026-03-03-09-00-00_"},"notes":[],"damaged":false,"id":1,"stored":"2027-01-02T18:25:32.601685Z"}');
INSERT INTO "attempts" VALUES(2,'ben','8f2b8bb48e1e6c72ea2e20882b9543fe74457fdc46d5c500bbe7c9476a11e2e8','{"learner":"ben","challenges":["example"],"submitted":"2026-03-01T09:00:00","flagged_late":false,"prefixes":{"double.py":"HW_ben_attempt_2026-03-01-09-00-00_"},"notes":[],"damaged":false,"id":2,"stored":"2027-01-02T18:25:32.601741Z"}');
CREATE TABLE files (
    attempt INTEGER NOT NULL REFERENCES attempts, path TEXT NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (attempt, path)
);
INSERT INTO "files" VALUES(1,'double.py',X'64656620646F75626C652878293A0A2020202072657475726E2078202A20780A');
INSERT INTO "files" VALUES(2,'double.py',X'64656620646F75626C652878293A0A2020202072657475726E2032202A20780A');
CREATE TABLE outcomes (
    digest TEXT PRIMARY KEY, body TEXT NOT NULL /* Result, with no learner: many share one */
);
INSERT INTO "outcomes" VALUES('d1db65221a198a6dcb97a72cdb6907f6e11423d794ffdee5dab1e641f5427be2','{"learner":"","challenge":"example","status":"passed","score":10.0,"max_score":10.0,"cases":[{"name":"zero","hidden":false,"verdict":"passed","points":2.0,"max_points":2.0,"message":"","hint":"","detail":null},{"name":"two","hidden":false,"verdict":"passed","points":3.0,"max_points":3.0,"message":"","hint":"","detail":null},{"name":"five","hidden":true,"verdict":"passed","points":5.0,"max_points":5.0,"message":"","hint":"","detail":null}],"diagnoses":[],"notes":[],"example":null,"hidden_remaining":0,"file":"double.py","behaviour":"","reusable":true}');
INSERT INTO "outcomes" VALUES('17ee74a3c9851130d3526ca072ffb879bccabce42a0d42c48d4dfafc0baabc89','{"learner":"","challenge":"example","status":"failed","score":5.0,"max_score":10.0,"cases":[{"name":"zero","hidden":false,"verdict":"passed","points":2.0,"max_points":2.0,"message":"","hint":"","detail":null},{"name":"two","hidden":false,"verdict":"passed","points":3.0,"max_points":3.0,"message":"","hint":"","detail":null},{"name":"five","hidden":true,"verdict":"wrong","points":0.0,"max_points":5.0,"message":"Expected 10, got 25 (off by 15).","hint":"","detail":{"inputs":{"argument 1":"5"},"expected":"10","actual":"25","output":"","traceback":""}}],"diagnoses":[],"notes":[],"example":null,"hidden_remaining":0,"file":"double.py","behaviour":"5510b1835de79326efa3ef09bde2495c","reusable":true}');
CREATE TABLE people (id TEXT PRIMARY KEY, body TEXT NOT NULL /* Person */);
INSERT INTO "people" VALUES('ada','{"id":"ada","layout":"blackboard","name":"","email":"","aliases":[],"group":""}');
INSERT INTO "people" VALUES('ben','{"id":"ben","layout":"blackboard","name":"","email":"","aliases":[],"group":""}');
CREATE TABLE remarks (
    id INTEGER PRIMARY KEY, learner TEXT NOT NULL, body TEXT NOT NULL /* Remark */
);
INSERT INTO "remarks" VALUES(1,'ben','{"kind":"override","learner":"ben","challenge":"example","points":9.0,"text":"","reason":"used a calculator","author":"staff","time":"2027-01-02T18:25:32.874611Z"}');
INSERT INTO "remarks" VALUES(2,'ben','{"kind":"comment","learner":"ben","challenge":"example","points":null,"text":"Well done.","reason":"","author":"staff","time":"2027-01-02T18:25:32.999969Z"}');
CREATE TABLE results (
    id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL REFERENCES attempts, challenge TEXT NOT NULL,
    key TEXT NOT NULL, reusable INTEGER NOT NULL, versions TEXT NOT NULL, time TEXT NOT NULL,
    outcome TEXT NOT NULL REFERENCES outcomes
);
INSERT INTO "results" VALUES(1,2,'example','e7ba838af48c9d2eb560ef405dd70e1d',1,'{"judge":"0.1.0+5212b3168c9d","challenge":"c72542327c2cccc0b963aad798add9f080b301c022b4a7a27064ae3cf9e56cd3","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-02T18:25:32.719726+00:00','d1db65221a198a6dcb97a72cdb6907f6e11423d794ffdee5dab1e641f5427be2');
INSERT INTO "results" VALUES(2,1,'example','d65473ff8b058fdf7e0877f38cda5d55',1,'{"judge":"0.1.0+5212b3168c9d","challenge":"c72542327c2cccc0b963aad798add9f080b301c022b4a7a27064ae3cf9e56cd3","packages":{"numpy":"2.4.6","pyseccomp":"0.1.2","python":"3.11.7"},"sandbox":"native"}','2027-01-02T18:25:32.719879+00:00','17ee74a3c9851130d3526ca072ffb879bccabce42a0d42c48d4dfafc0baabc89');
CREATE TABLE settings (name TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "settings" VALUES('policy','{"deadline":"2026-03-02 12:00","timezone":"UTC","penalty":{"per_day":"10%"}}');
INSERT INTO "settings" VALUES('run','{"challenges":{"example":"/course/challenges/example"},"learners":["ada","ben"],"strays":[],"roster":"/course/roster.csv","join":{"members":{"ada":[{"id":"ada","name":"Ada Okafor","email":"","aliases":[],"group":"","row":0}],"ben":[{"id":"ben","name":"Ben Li","email":"","aliases":[],"group":"","row":1}]},"ambiguous":{},"missing":[{"id":"cy","name":"Cy Roy","email":"","aliases":[],"group":"","row":2}]},"column":null,"pages":false,"feedback_zip":false,"points":{"ada":{"example":4.5},"ben":{"example":9.0},"cy":{"example":null}}}');
CREATE INDEX attempts_by_learner ON attempts (learner);
CREATE INDEX results_by_attempt ON results (attempt, challenge);
CREATE INDEX results_by_key ON results (key);
CREATE INDEX remarks_by_learner ON remarks (learner)
;
COMMIT;
