// The socket to visemic. conversation.py describes the messages.

const OPENED_ELSEWHERE = 4000;
const socket = new WebSocket(new URL("socket", location.href).href.replace("http", "ws"));
const events = new EventTarget();

socket.onmessage = ({ data }) => {
  const message = JSON.parse(data);
  events.dispatchEvent(new CustomEvent(message.kind, { detail: message }));
};

socket.onclose = ({ code }) => {
  const text = code === OPENED_ELSEWHERE
    ? "visemic is now open in another tab. Reload this page to use it here."
    : "The connection to visemic is lost. Your phrases are safe. Run “visemic serve” again, and use the page that it opens.";
  events.dispatchEvent(new CustomEvent("lost", { detail: { text } }));
};

export function on(kind, listener) {
  events.addEventListener(kind, event => listener(event.detail));
}

export function send(message) {
  const open = socket.readyState === WebSocket.OPEN;
  if (open) socket.send(JSON.stringify(message));
  return open;
}
