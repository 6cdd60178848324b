// Calls to the study's server. None can hang: one that receives nothing for a while fails.

const STALLED_MS = 20_000;

/** The reply's body. An error's message is for the participant, and its status is the server's. */
export async function download(path, options = {}) {
  // Messaging apps like to take a full stop or a bracket into a link.
  const token = location.hash.match(/\w+/)?.[0] ?? "";
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const request = new AbortController();
  let timer, response, body, refusal;
  const watch = () => {
    clearTimeout(timer);
    timer = setTimeout(() => request.abort(), STALLED_MS);
  };
  try {
    watch();
    response = await fetch(`api/${path}`, { headers, signal: request.signal, ...options });
    const [reader, pieces] = [response.body.getReader(), []];
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      pieces.push(piece.value);
      watch();
    }
    body = new Blob(pieces, { type: response.headers.get("Content-Type") });
    if (response.ok) return body;
    refusal = JSON.parse(await body.text()).error;
  } catch {
    throw new Error(request.signal.aborted ? "The connection has stalled." : "The server cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
  throw Object.assign(new Error(refusal), { status: response.status });
}

export const call = async (path, options) => JSON.parse(await (await download(path, options)).text());
