// Keeps the state of a page's controls in its history entry, so that Back and Reload restore it.
// Those controls set autocomplete="off": a browser refills a field without telling the script.
"use strict";

const pageState = (() => {
  const state = { ...history.state };
  // A browser may refuse, as in a sandboxed frame. The page then starts afresh after Back.
  const store = () => { try { history.replaceState(state, ""); } catch { return; } };
  // A link within the page makes an entry with no state.
  window.addEventListener("hashchange", store);
  return {
    get: (key) => state[key],
    set(key, value) {
      if (JSON.stringify(state[key]) === JSON.stringify(value)) return;
      state[key] = value;
      store();
    },
  };
})();
