// Keyboard shortcuts and in-place navigation on the grading page, whose form also works alone.

const NETWORK_ERROR = "The site did not respond, so nothing was saved. Try again.";
const LEASE_RENEWAL_MS = 60_000;
const TEXT_FIELDS = "textarea, select, input:not([type=checkbox])";

const workspace = document.getElementById("workspace");
const getForm = () => document.getElementById("grading-form");
let commentField = null; // receives a reusable comment

function postForm(url, body) {
  return fetch(url, { method: "POST", body, headers: { "X-Fragment": "1" } });
}

function showError(html) {
  const container = document.getElementById("grading-notice");
  container.innerHTML = html;
  container.firstElementChild.role = "alert";
  container.scrollIntoView({ block: "nearest" });
}

function showWorkspace(html) {
  const previousAttempt = getForm().dataset.attempt;
  workspace.innerHTML = html;
  commentField = null;
  history.replaceState(null, "", getForm().getAttribute("action"));
  const label = document.getElementById("answer-label");
  const notice = document.getElementById("grading-notice").textContent.trim();
  document.getElementById("grading-announcement").textContent = notice;
  label.focus({ preventScroll: true });
  const isOtherView = getForm().dataset.attempt !== previousAttempt || workspace.querySelector("#conflict");
  if (isOtherView && workspace.getBoundingClientRect().top < 0) workspace.scrollIntoView();
}

// Mirrors judge.course.rubrics.compute_points, for display only.
function updateDraftPoints(form) {
  const changes = [...form.querySelectorAll("[name=entry]:checked")].map((box) => +box.dataset.points);
  const adjustment = form.elements.adjustment.value.trim().replace(",", ".").replace("−", "-");
  if (adjustment) changes.push(+adjustment);
  const total = changes.reduce((sum, points) => sum + points, +form.dataset.startPoints);
  const points = Math.min(Math.max(total, 0), +form.dataset.maxPoints);
  const isGraded = changes.length > 0 || form.elements.is_confirmed.checked;
  form.elements["draft-points"].value = isGraded && !isNaN(points) ? +points.toFixed(2) : "–";
}

function openLineComment(lineElement) {
  const { line } = lineElement.dataset;
  if (!getForm().elements[`line:${line}`]) {
    const label = document.getElementById("line-comment-template").content.firstElementChild.cloneNode(true);
    label.querySelector("span").textContent = line;
    label.querySelector("textarea").name = `line:${line}`;
    lineElement.after(label);
  }
  getForm().elements[`line:${line}`].focus();
}

workspace.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (workspace.ariaBusy === "true") return;
  const form = event.target;
  const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form, event.submitter));
  workspace.ariaBusy = "true";
  try {
    const response = await postForm(url, body);
    if (!response.headers.has("X-Fragment")) throw new Error(NETWORK_ERROR);
    const html = await response.text();
    if (response.ok || response.status === 409) showWorkspace(html);
    else showError(html);
  } catch {
    showError(`<p class="notice error">${NETWORK_ERROR}</p>`);
  }
  workspace.ariaBusy = "false";
});

workspace.addEventListener("input", ({ target }) => {
  target.form.dataset.unsaved = "";
  if (target.name === "entry" && target.checked) target.form.elements.is_confirmed.checked = false;
  if (target.name === "is_confirmed" && target.checked) {
    for (const box of target.form.querySelectorAll("[name=entry]")) box.checked = false;
  }
  updateDraftPoints(target.form);
});

workspace.addEventListener("focusin", ({ target }) => {
  if (target.matches("textarea, [name=new_line_text]")) commentField = target;
});

workspace.addEventListener("click", ({ target }) => {
  if (target.matches("button.line-number")) openLineComment(target.parentElement);
  if (target.matches("[data-discard]")) delete getForm().dataset.unsaved;
  if (target.matches("[data-comment]")) {
    const field = commentField ?? getForm().elements.comment;
    field.value = [field.value.trim(), target.dataset.comment].filter(Boolean).join(" ");
    getForm().dataset.unsaved = "";
  }
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isInTextField = target.matches(TEXT_FIELDS);
  let shortcut = key.length === 1 ? key.toLowerCase() : key;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) {
    shortcut = "n";
  } else if (key === "Enter" && target.matches("#rubric-editor input")) {
    event.preventDefault();
    return document.getElementById("save-rubric").click();
  } else if (key === "Escape" && isInTextField) {
    return document.getElementById("answer-label").focus({ preventScroll: true });
  } else if (isInTextField || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  }
  const control = [...workspace.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === shortcut);
  if (!control) return;
  event.preventDefault();
  // A key pressed during a request must not reach an answer that the grader has not seen.
  if (workspace.ariaBusy === "true" || event.repeat) return;
  // Leaving a conflict takes an explicit choice, or a habitual key would replace the other grade.
  if (control.matches("button") && workspace.querySelector("#conflict")) {
    return workspace.querySelector("#conflict a").focus();
  }
  if (control.matches(TEXT_FIELDS)) return control.focus();
  control.click();
  if (control.matches("summary")) getForm().elements["text:new"].focus();
});

addEventListener("beforeunload", (event) => {
  if ("unsaved" in getForm().dataset) event.preventDefault();
});

setInterval(() => {
  if (document.hidden) return;
  const form = getForm();
  const body = new URLSearchParams({ csrf_token: form.elements.csrf_token.value });
  postForm(form.dataset.leaseUrl, body).catch(() => null);
}, LEASE_RENEWAL_MS);
