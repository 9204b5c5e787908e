// The session's token is kept in this origin's storage and sent as a header. A cookie would go to every port of the host.
import { errorFromResponse } from "../../../sdk/typescript/src/wire/problem.ts";
import { createStore } from "../store.ts";
import { unreachable } from "./unreachable.ts";

const TOKEN = "berth.v1.token";
const PROJECT = "berth.v1.project";

export const token = createStore(localStorage.getItem(TOKEN));
/** Why the person has to sign in, unless they only just arrived. */
export const whySignedOut = createStore<unknown>(undefined);

// Another tab has signed in or out, or changed project. Nothing of the old view may stay, or be acted on.
addEventListener("storage", ({ key }) => [TOKEN, PROJECT, null].includes(key) && location.reload());

export function credentials(): Record<string, string> {
  const project = localStorage.getItem(PROJECT);
  return { authorization: `Bearer ${token.get()}`, ...(project && { "berth-project": project }) };
}

async function ask(method: string, authorization: string): Promise<Response> {
  const response = await fetch("/console/session", { method, headers: { authorization } }).catch((cause: unknown) => {
    throw unreachable(cause, false);
  });
  if (response.ok) return response;
  throw errorFromResponse({ from: location.host, status: response.status, body: await response.text() });
}

export async function signIn(scheme: "Code" | "Bearer", secret: string): Promise<void> {
  const answer = (await (await ask("POST", `${scheme} ${encodeURIComponent(secret)}`)).json()) as { token: string };
  const before = token.get();
  localStorage.removeItem(PROJECT);
  localStorage.setItem(TOKEN, answer.token);
  token.set(answer.token);
  if (before) await Promise.allSettled([ask("DELETE", `Bearer ${before}`)]);
}

export function forgetSession(why?: unknown): void {
  // Another tab may have stored a newer one meanwhile.
  if (localStorage.getItem(TOKEN) === token.get()) localStorage.removeItem(TOKEN);
  whySignedOut.set(why);
  token.set(null);
}

export async function signOut(): Promise<void> {
  await ask("DELETE", `Bearer ${token.get()}`);
  forgetSession();
}

export const hasChosenProject = (): boolean => localStorage.getItem(PROJECT) !== null;

/** With no name, the session's own. */
export function chooseProject(name?: string): void {
  if (name) localStorage.setItem(PROJECT, name);
  else localStorage.removeItem(PROJECT);
  location.assign("/console/");
}
