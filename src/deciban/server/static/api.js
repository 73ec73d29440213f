// Requests to the server that served this page.

const TOKEN = "deciban-token";

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);

/** GET a route, or POST `body` to it. Throws `Refused` with the server's own words. */
export async function ask(route, body) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const post = body && { method: "POST", body: JSON.stringify(body) };
  if (post) headers["Content-Type"] = "application/json";
  let response, data;
  try {
    response = await fetch(route, { headers, ...post });
    data = await response.json();
  } catch {
    throw new Refused("The server does not answer.", 0);
  }
  if (!response.ok) throw new Refused(data.error, response.status);
  return data;
}

/** Wrap `job` so that one run is under way at a time, and one more follows if it was called meanwhile. */
export function oneAtATime(job, busyElement) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    busyElement.setAttribute("aria-busy", "true");
    try {
      while (wanted) {
        wanted = false;
        await job();
      }
    } finally {
      running = false;
      busyElement.setAttribute("aria-busy", "false");
    }
  };
}
