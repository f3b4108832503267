// Asking the server. A refusal becomes an Error whose message is the server's own words.

async function ask(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The studio does not answer. Is its command still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const send = (method, path, body, options) => ask(path, { method, body: JSON.stringify(body), ...options });
export const json = async (...request) => (await send(...request)).json();

// The controls, limits and pictures, and the session as it was before a reload.
export const facts = await json("GET", "start");
export const pictures = new Map(facts.pictures.map((picture) => [picture.id, picture]));

export const printOf = (work, signal) => json("POST", "quote", { work, format: "tif" }, { signal }); // its size
export const draw = async (view, signal) => (await send("POST", "draw", view, { signal })).blob();

export async function upload(file, role) {
  if (file.size > facts.most_upload_bytes) {
    const limit = `${facts.most_upload_bytes / 1e9} GB`;
    throw new Error(`${file.name} is over the limit of ${limit} for an upload; name it on the command line instead`);
  }
  const query = new URLSearchParams({ name: file.name });
  const picture = await (await ask(`upload/${role}?${query}`, { method: "POST", body: file })).json();
  pictures.set(picture.id, picture);
  return picture;
}
