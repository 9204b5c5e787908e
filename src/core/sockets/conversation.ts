// What core and a WebSocket's door know of each other.

/** The client of a connection that carries messages. */
export interface Peer {
  /** Ends when the connection does. */
  messages: AsyncIterable<Buffer>;
  /** Resolves once it is on its way, or the connection has ended. */
  send(message: Buffer, as: "text" | "bytes"): Promise<void>;
  /** When it last showed that it is there, which it is asked to every few seconds. */
  heardAt(): number;
  /** It closed the connection itself, or lost its rights. If not, it may come back. */
  hasLeft(): boolean;
}

/** Authorised and ready. Disposing of it also ends `talk`. */
export interface Conversation extends Disposable {
  /** Resolves when either side ends. */
  talk(peer: Peer): Promise<void>;
}
