// Stands between a DevTools client and the browser. While a person has control, the client's calls fail, it hears nothing
// of what they do, and it cannot hold up their pages. Afterwards it is told which tabs and frames there now are.
import { BerthError } from "../../contract/errors.ts";
import { MiB } from "../../contract/units.ts";
import { type CdpMessage, trackContexts } from "./cdp-contexts.ts";

const MAX_HELD = 4 * MiB;
/** Larger messages are known by their ends alone, where Chromium puts the id and the session. */
const MAX_PARSED = MiB;
/** The largest ids that the protocol has. Answers to these are not the client's. */
const [OWN_ID, MARK_ID] = [2 ** 31 - 1, 2 ** 31 - 2];

/** Without these a client would lose track of its pages. They hold addresses and titles, and nothing that is typed. */
const STRUCTURE =
  /^(Target\.(attachedTo|detachedFrom|target)|Page\.(frame(Attached|Detached|Navigated|StoppedLoading)|navigatedWithin|lifecycleEvent|loadEventFired|domContentEventFired|javascriptDialogClosed)|Runtime\.executionContext|Inspector\.)/;

function read(bytes: Buffer): CdpMessage {
  if (bytes.length > MAX_PARSED) {
    const id = /^\{"id":(\d+)/.exec(bytes.toString("latin1", 0, 32))?.[1];
    const sessionId = /"sessionId":"(\w+)"\}$/.exec(bytes.subarray(-100).toString("latin1"))?.[1];
    return { id: id && Number(id), sessionId };
  }
  try {
    return { ...JSON.parse(String(bytes)) };
  } catch {
    // It is then neither a call nor an event, and goes nowhere.
    return {};
  }
}

/** The call that lets the browser go on, if this event says that it waits for the client. */
function unblocking({ method, sessionId, params }: CdpMessage): object | undefined {
  const { requestId } = params ?? {};
  if (method === "Target.attachedToTarget" && params?.waitingForDebugger)
    return { method: "Runtime.runIfWaitingForDebugger", sessionId: params.sessionId };
  if (method === "Debugger.paused") return { method: "Debugger.resume", sessionId };
  if (method === "Fetch.requestPaused") return { method: "Fetch.continueRequest", params: { requestId }, sessionId };
  if (method !== "Fetch.authRequired") return undefined;
  const authChallengeResponse = { response: "Default" };
  return { method: "Fetch.continueWithAuth", params: { requestId, authChallengeResponse }, sessionId };
}

export interface Passage {
  toClient: Buffer[];
  toBrowser: Buffer[];
}

/** `pass` takes the lock as it stands now, with the messages that have come from each side. */
export function createCdpGate(refusal: string, firstEra: string) {
  const encode = (message: object): Buffer => Buffer.from(JSON.stringify(message));
  const contexts = trackContexts(read);
  function refuse({ id, method, params, sessionId }: CdpMessage): Buffer {
    const isLibraryScript = method === "Runtime.callFunctionOn" || (method === "Runtime.evaluate" && params?.contextId);
    if (!isLibraryScript) return encode({ id, error: { code: -32000, message: refusal }, sessionId });
    // Playwright takes a protocol error here for a navigation, hides it, and tries again. An exception it reports.
    const exception = { type: "object", subtype: "error", className: "Error", description: refusal };
    const exceptionDetails = { exceptionId: 1, text: refusal, lineNumber: 0, columnNumber: 0, exception };
    return encode({ id, result: { result: exception, exceptionDetails }, sessionId });
  }
  let held: Buffer[] = [];
  let heldBytes = 0;
  let era = firstEra;
  /** What the browser said during a person's turn may still be on its way, until the answers to this many marks. */
  let marks = 0;
  let mayHearOwn = false;

  function hear(bytes: Buffer, locked: boolean, out: Passage): void {
    const own = mayHearOwn ? Number(/^\{"id":(\d+)/.exec(bytes.toString("latin1", 0, 32))?.[1]) : 0;
    if (own === MARK_ID) marks = Math.max(0, marks - 1);
    if (own === MARK_ID || own === OWN_ID) return;
    if (!locked && marks === 0) return void out.toClient.push(bytes);

    const message = read(bytes);
    if (message.id !== undefined) return void out.toClient.push(locked ? refuse(message) : bytes);
    const call = unblocking(message);
    if (call) out.toBrowser.push(encode({ id: OWN_ID, ...call }));
    if (typeof message.method !== "string" || !STRUCTURE.test(message.method)) return;
    (locked ? held : out.toClient).push(bytes);
    if (locked) heldBytes += bytes.length;
    if (heldBytes > MAX_HELD) {
      const hint = "connect again after the hand-back";
      throw new BerthError("person_has_control", "too much happened while a person had control", { hint });
    }
  }

  return {
    pass(lock: { holder: string | null; era: string }, fromClient: Buffer[], fromBrowser: Buffer[]): Passage {
      const out: Passage = { toClient: [], toBrowser: [] };
      const locked = lock.holder !== null;
      mayHearOwn ||= locked || lock.era !== era;
      if (!locked && lock.era !== era) {
        out.toClient = held;
        out.toBrowser.push(encode({ id: MARK_ID, method: "Browser.getVersion" }));
        [held, heldBytes, era, marks] = [[], 0, lock.era, marks + 1];
      }
      if (!locked) out.toBrowser.push(...fromClient);
      else
        for (const call of fromClient.map(read))
          out.toClient.push(refuse(call), ...contexts.renewing(call).map(encode));
      for (const bytes of fromBrowser) hear(bytes, locked, out);
      for (const bytes of out.toClient) contexts.told(bytes);
      return out;
    },
  };
}
