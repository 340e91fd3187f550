// The steps of LTI that need a script. Each page also has a button or a text for the same step.

document.querySelector("form[data-auto-submit]")?.submit();

if (document.querySelector("[data-registered]")) {
  (window.opener ?? window.parent).postMessage({ subject: "org.imsglobal.lti.close" }, "*");
}
