// Entry point: authenticates, then renders the `AppShell`.
import { permissions, ApiError, getJson } from "./api/client.js";
import { h, mountRoot, scheduleRender } from "./ui/dom.js";
import { closeDialog, renderOverlay } from "./ui/overlay.js";
import { brandContent, AppShell } from "./app_shell.js";
import { applyTheme } from "./ui/theme.js";
import { setToken, consumeUrlToken, getToken, subscribeToToken } from "./api/token_store.js";
import { renderError } from "./ui/widgets.js";

/** @type {AppShell | undefined} */
let shell;
/** @type {Error | undefined} */
let signInError;
let sessionAbortController = new AbortController();

async function startSession() {
  sessionAbortController.abort();
  const { signal } = (sessionAbortController = new AbortController());
  shell = undefined;
  closeDialog();
  scheduleRender();
  if (!getToken()) return;
  signInError = undefined;
  try {
    const identity = await getJson("me", signal);
    permissions.canWrite = !identity.read_only;
    shell = new AppShell(identity, (await getJson("workflows", signal)).workflows, signal);
  } catch (caughtError) {
    if (!signal.aborted) signInError = /** @type {Error} */ (caughtError);
  }
  scheduleRender();
}

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
function submitToken(event) {
  event.preventDefault();
  const enteredToken = String(new FormData(event.target).get("token")).trim();
  // An HTTP header value must be printable ASCII.
  if (/^[ -~]+$/.test(enteredToken)) setToken(enteredToken);
  else signInError = new Error("A token has only ASCII letters, digits and punctuation.");
}

const renderSignIn = () =>
  h(
    "main.sign-in",
    {},
    h(
      "form.card.stack",
      { onsubmit: submitToken },
      h("h1.brand", {}, brandContent),
      h("p", {}, "Open the address that ", h("code", {}, "stepwell serve"), " printed, or paste a token."),
      h(
        "label.field",
        {},
        h("span", {}, "Token"),
        h("input", {
          type: "password",
          name: "token",
          autocomplete: "off",
          required: true,
          onMount: (/** @type {HTMLElement} */ input) => input.focus(),
        }),
      ),
      renderError(signInError),
      h("button.primary", {}, "Sign in"),
    ),
  );

addEventListener("unauthorized", () => {
  signInError = new ApiError(401, { message: "The server does not accept this token." });
  setToken("");
});
addEventListener("hashchange", () => consumeUrlToken() || shell?.updateRoute());

applyTheme();
subscribeToToken(startSession);
mountRoot(document.body, () => [shell?.render() ?? ((!getToken() || signInError) && renderSignIn()), renderOverlay()]);
