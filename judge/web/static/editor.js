// Replaces the form's textarea with Ace, saves drafts, and marks the lines that feedback names.

import { draftStorage, fetchFragment } from "./site.js";

const form = document.getElementById("editor-form");
const textarea = form.elements.code; // stays in the form, hidden, with the editor's text
const fileInput = form.elements.files;
const draftStatus = document.getElementById("draft-status");
const resultPanel = document.getElementById("result-panel");
const draftKey = form.dataset.draftKey;

// The editor

ace.config.set("useStrictCSP", true); // its styles come from ace.css
const container = document.createElement("div");
textarea.after(container);
const editor = ace.edit(container, {
  value: draftStorage.getItem(draftKey) ?? textarea.value,
  mode: "ace/mode/python",
  newLineMode: "unix",
  enableKeyboardAccessibility: true, // Tab passes over the editor; Enter enters it; Esc leaves it
  textInputAriaLabel: textarea.labels[0].textContent,
  wrap: true,
  showPrintMargin: false,
  showFoldWidgets: false,
  highlightActiveLine: false,
});
editor.setTheme({ cssClass: "ace-site" });
editor.renderer.setScrollMargin(8, 8);
editor.renderer.setPadding(8);
// The first two load files that are not served; the others are the browser's shortcuts.
editor.commands.removeCommands(["showSettingsMenu", "openCommandPalette", "gotoline", "transposeletters"]);
editor.commands.removeCommands(["goToNextError", "goToPreviousError"]);
textarea.value = editor.getValue();
textarea.hidden = true;
textarea.removeAttribute("id");
editor.textInput.getElement().id = "code";
form.classList.add("js-enabled");

function fitToWindow() {
  const offset = form.parentElement.getBoundingClientRect().top + scrollY;
  form.style.setProperty("--editor-offset", `${offset}px`);
}
addEventListener("resize", fitToWindow);
fitToWindow();

form.addEventListener(
  "keydown",
  (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.stopPropagation();
    const customRunButton = event.target.closest("fieldset")?.querySelector("button");
    form.requestSubmit(customRunButton ?? document.getElementById("run"));
  },
  { capture: true },
);

// Drafts. Source that the server has not acknowledged is kept in draftStorage.

let saveTimer;

async function saveDraft() {
  clearTimeout(saveTimer);
  const source = draftStorage.getItem(draftKey);
  if (source === null) return;
  const body = new URLSearchParams({ code: source, csrf_token: form.elements.csrf_token.value });
  const keepalive = source.length < 15000; // browsers reject larger keepalive requests
  const options = { method: "POST", body, keepalive };
  const response = await fetchFragment(form.dataset.draftUrl, options).catch(() => null);
  if (!response?.ok) {
    draftStatus.textContent = "Not saved: kept in this tab";
    saveTimer = setTimeout(saveDraft, 10000);
  } else if (draftStorage.getItem(draftKey) === source) {
    draftStorage.removeItem(draftKey);
    draftStatus.textContent = "Draft saved";
  }
}

editor.on("change", () => {
  textarea.value = editor.getValue();
  clearFileSelection();
  queueMicrotask(updateMarkers); // after Ace has shifted its own copy of the annotations
  draftStorage.setItem(draftKey, textarea.value);
  draftStatus.textContent = "Saving…";
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveDraft, 1500);
});
document.addEventListener("visibilitychange", saveDraft);

// Markers. A line is marked while it has the text that was run, even if lines above it move.

let submittedLines = []; // empty after an upload
let markerIds = [];

function findCurrentRow(submittedRow) {
  const lines = editor.session.getDocument().getAllLines();
  const offset = lines.length - submittedLines.length;
  const candidateRows = submittedRow in submittedLines ? [submittedRow, submittedRow + offset] : [];
  return candidateRows.find((row) => lines[row] === submittedLines[submittedRow]);
}

function updateMarkers() {
  const annotations = [];
  for (const id of markerIds) editor.session.removeMarker(id);
  markerIds = [];
  for (const element of resultPanel.querySelectorAll("[data-marker-line]")) {
    const { markerLine, markerType, markerMessage } = element.dataset;
    const row = findCurrentRow(markerLine - 1);
    if (element.matches("button")) element.hidden = row === undefined;
    if (row === undefined) continue;
    const range = new ace.Range(row, 0, row, Infinity);
    markerIds.push(editor.session.addMarker(range, `marked-${markerType}`, "fullLine"));
    const type = markerType === "error" ? "error" : "warning";
    annotations.push({ row, column: 0, type, text: markerMessage ?? element.textContent });
  }
  editor.session.setAnnotations(annotations);
  return annotations;
}

form.addEventListener("submit", () => {
  if (resultPanel.ariaBusy === "true") return; // site.js ignores this submission
  submittedLines = fileInput.files.length ? [] : textarea.value.split("\n");
});
new MutationObserver(() => {
  const [annotation] = updateMarkers();
  if (annotation && !editor.isRowFullyVisible(annotation.row)) editor.scrollToLine(annotation.row, true);
}).observe(resultPanel, { childList: true, subtree: true });
resultPanel.addEventListener("click", (event) => {
  const row = findCurrentRow(event.target.closest("button")?.dataset.markerLine - 1);
  if (row === undefined) return;
  editor.gotoLine(row + 1, Infinity);
  container.scrollIntoView({ block: "nearest" });
  editor.focus();
});

// Uploads. A selected file is sent instead of the editor's source, and the form indicates that.

function updateUploadState() {
  form.classList.toggle("uploading", fileInput.files.length > 0);
}

function clearFileSelection() {
  fileInput.value = "";
  updateUploadState();
}

fileInput.addEventListener("change", updateUploadState);
document.getElementById("use-editor").addEventListener("click", clearFileSelection);
document.getElementById("reset").addEventListener("click", (event) => {
  if (!confirm("Replace your code with the starter code?")) return;
  editor.setValue(event.target.dataset.starterCode, -1); // can be undone
  editor.focus();
});

updateUploadState();
saveDraft();
