// Stores the bearer token for the lifetime of the tab. A new tab requests it from the open tabs.

const storageKey = "stepwell-token";
const tabChannel = new BroadcastChannel(storageKey);

/** @type {() => void} */
let onChange = () => {};

export const getToken = () => sessionStorage.getItem(storageKey) ?? "";

/** @param {string} value The empty string clears the token. */
export function setToken(value) {
  sessionStorage.setItem(storageKey, value);
  onChange();
}

export function signOut() {
  tabChannel.postMessage({ signedOutToken: getToken() });
  setToken("");
}

/** Moves a token out of the URL, where history and screenshots would expose it. Returns false if there is none. */
export function consumeUrlToken() {
  const encodedToken = /^#token=(.*)$/.exec(location.hash)?.[1];
  if (encodedToken === undefined) return false;
  history.replaceState(null, "", location.pathname);
  // In a fragment, `+` is a literal and not an encoded space.
  setToken(new URLSearchParams(`t=${encodedToken.replaceAll("+", "%2B")}`).get("t") ?? "");
  return true;
}

/** Calls `listener` immediately and on each token change. @param {() => void} listener */
export function subscribeToToken(listener) {
  onChange = listener;
  tabChannel.onmessage = ({ data }) => {
    if (data.isTokenRequest && getToken()) tabChannel.postMessage({ sharedToken: getToken() });
    if (data.sharedToken && sessionStorage.getItem(storageKey) === null) setToken(data.sharedToken);
    if (data.signedOutToken === getToken()) setToken("");
  };
  if (consumeUrlToken()) return;
  if (!getToken()) tabChannel.postMessage({ isTokenRequest: true });
  listener();
}
