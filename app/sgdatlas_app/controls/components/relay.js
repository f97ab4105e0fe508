// The server drops a message from a model that has left its page, though a browser that lags still
// shows it. So a gesture goes through the window, which never leaves.
function relay(model, data) {
  dispatchEvent(new CustomEvent("gesture", {detail: {key: model.key, data}}))
}
