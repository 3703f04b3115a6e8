// Lunr reads `-` and `:` as operators and splits a query only at spaces, so `--seatrial-keep` would find nothing.
addEventListener("DOMContentLoaded", () => {
  const post = searchWorker.postMessage.bind(searchWorker);
  searchWorker.postMessage = ({ query }) => post({ query: query.replace(/\W+/g, " ") });
});
