// Asynchronous form submission, fragment polling and arrow-key navigation in lessons.
// This is progressive enhancement: every page also works without JavaScript.

const NETWORK_ERROR = "The site did not respond. Check your connection, then try again.";
const FILE_MODIFIED_ERROR =
  "Your file has changed since you selected it, so nothing was sent. Select it again.";
const FOLLOW_UP_PATTERN = /<p [^<>]* data-follow-up/;

// Inside an LMS's frame, a browser that blocks third-party cookies throws on access to storage.
export const draftStorage = (() => {
  try {
    return sessionStorage;
  } catch {
    const items = new Map();
    return {
      getItem: (key) => items.get(key) ?? null,
      setItem: (key, value) => items.set(key, value),
      removeItem: (key) => items.delete(key),
      clear: () => items.clear(),
    };
  }
})();

function createErrorNotice(message) {
  const element = Object.assign(document.createElement("p"), { className: "notice error" });
  element.textContent = message;
  return element;
}

// A response without X-Fragment, such as a proxy's error page, is treated as a network error.
export async function fetchFragment(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { "X-Fragment": "1" } });
  if (!response.headers.has("X-Fragment")) throw new Error(NETWORK_ERROR);
  return response;
}

function insertFragment(target, html) {
  target.innerHTML = html;
  // A <template data-target> updates another element, such as the attempt history.
  for (const template of target.querySelectorAll("template[data-target]")) {
    document.getElementById(template.dataset.target)?.replaceChildren(template.content);
    template.remove();
  }
  pollPendingJob(target);
}

// Poll with backoff until the job completes or its placeholder is removed from the document.
function pollPendingJob(target, delayMs = 500) {
  const placeholder = target.querySelector("[data-poll]");
  if (!placeholder) return;
  placeholder.hidden = false;
  // A follow-up adds to feedback that is already shown, so its failure must not replace that.
  const isFollowUp = "followUp" in placeholder.dataset;
  setTimeout(async () => {
    const response = await fetchFragment(placeholder.dataset.poll).catch(() => null);
    const html = await response?.text().catch(() => null);
    if (!placeholder.isConnected) return;
    if (!html || response.status === 202 || response.status === 429 || (isFollowUp && FOLLOW_UP_PATTERN.test(html))) {
      pollPendingJob(target, Math.min(delayMs * 1.5, isFollowUp ? 30000 : 5000));
    } else if (isFollowUp && !response.ok) {
      placeholder.remove();
    } else if (response.ok && "reload" in placeholder.dataset) {
      location.reload(); // the rest of the page depends on the result too
    } else {
      const getSummary = (details) => details.firstElementChild.textContent;
      const openSummaries = [...target.querySelectorAll("details[open].collapsed-cases, details[open].question")].map(getSummary);
      insertFragment(target, html);
      for (const details of target.querySelectorAll("details")) details.open ||= openSummaries.includes(getSummary(details));
    }
  }, delayMs);
}

// Browsers cannot upload a file modified after selection. Returns whether the input was cleared.
async function clearModifiedFiles(form) {
  const fileInput = form.querySelector("[type=file]");
  try {
    for (const file of fileInput?.files ?? []) await file.arrayBuffer();
    return false;
  } catch {
    fileInput.value = "";
    fileInput.dispatchEvent(new Event("change"));
    return true;
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const buttonData = event.submitter?.dataset ?? {};
  const warning = document.getElementById(buttonData.warningId)?.textContent;
  const confirmationPrompt = warning ? `${warning.trim()} Submit?` : buttonData.confirm;
  if (confirmationPrompt && !confirm(confirmationPrompt)) return event.preventDefault();
  if (form.id === "sign-out") draftStorage.clear();
  const target = document.getElementById(form.dataset.target);
  if (!target) return;
  event.preventDefault();
  if (target.ariaBusy === "true") return; // a double click must not use two attempts
  target.ariaBusy = "true";
  try {
    const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
    const body = new FormData(form, event.submitter);
    insertFragment(target, await (await fetchFragment(url, { method: "POST", body })).text());
  } catch {
    const message = (await clearModifiedFiles(form)) ? FILE_MODIFIED_ERROR : NETWORK_ERROR;
    target.replaceChildren(createErrorNotice(message));
  }
  target.ariaBusy = "false";
  const { top } = target.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 200) {
    target.scrollIntoView({ block: target.offsetHeight > innerHeight / 2 ? "start" : "center" });
  }
});

document.addEventListener("keydown", (event) => {
  const rel = { ArrowLeft: "prev", ArrowRight: "next" }[event.key];
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (!rel || hasModifier || event.target.closest("input, textarea, select, pre, table")) return;
  document.querySelector(`a[rel=${rel}]`)?.click();
});

for (const target of document.querySelectorAll("[aria-live]")) pollPendingJob(target);

for (const container of document.querySelectorAll("[data-refresh-url]")) {
  let renderedHtml;
  const refreshContainer = async () => {
    if (document.hidden) return;
    const response = await fetchFragment(container.dataset.refreshUrl).catch(() => null);
    const html = response?.ok && (await response.text());
    if (!html || html === renderedHtml) return;
    const focusedHref = container.contains(document.activeElement) && document.activeElement.href;
    if (container.querySelector("form:focus-within, form[data-edited]")) return;
    const { scrollLeft } = container.querySelector(".scroll");
    container.innerHTML = renderedHtml = html;
    container.querySelector(".scroll").scrollLeft = scrollLeft;
    const links = [...container.querySelectorAll("a")];
    links.find((link) => link.href === focusedHref)?.focus({ preventScroll: true });
  };
  container.addEventListener("input", (event) => (event.target.form.dataset.edited = ""));
  setInterval(refreshContainer, 3000);
  if (container.querySelector("[data-incomplete]")) refreshContainer();
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).value);
    button.textContent = "Copied";
  });
}

for (const input of document.querySelectorAll("[data-local-zone]")) {
  input.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
}

// The server supplies the remaining time, so that an inaccurate local clock has no effect.
for (const timer of document.querySelectorAll("[data-remaining-seconds]")) {
  const endTime = Date.now() + timer.dataset.remainingSeconds * 1000;
  const updateTimer = () => {
    const seconds = Math.floor((endTime - Date.now()) / 1000);
    const pad = (value) => String(value % 60).padStart(2, "0");
    const clock = `${Math.floor(seconds / 3600)}:${pad(Math.floor(seconds / 60))}:${pad(seconds)}`;
    timer.textContent = seconds > 0 ? `${clock} left` : "Time is up";
  };
  updateTimer();
  setInterval(updateTimer, 1000);
}
