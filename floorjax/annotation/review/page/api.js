// Calls to the server. Each can be sent again safely, since the server recognises what it has already done.

const SLOW_MS = 1500, GIVE_UP_MS = 15000;
const NO_ANSWER = "No answer from the server, so that may not be saved. It is safe to do it again. " +
  "If the server has stopped, start it and open the address that it prints.";

// Resolves to the next screen, or to {error}. It calls `onSlow` if the answer keeps the reviewer waiting.
export async function request(path, body, onSlow = () => {}) {
  const post = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
  const timer = setTimeout(onSlow, SLOW_MS);
  try {
    const response = await fetch(`api/${path}`, {...body ? post : {}, signal: AbortSignal.timeout(GIVE_UP_MS)});
    return await response.json();
  } catch {
    return {error: NO_ANSWER};
  } finally {
    clearTimeout(timer);
  }
}
