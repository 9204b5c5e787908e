// The other servers that share this one's database. With none, all of this is a few lines in memory.
import { createTurns, type Turns } from "../../lib/turns.ts";

/** A kind of message between servers. Both it and its answer cross as JSON. */
export interface Topic<Message, Answer = void> {
  name: string;
  /** Only carries the types. */
  handler?(message: Message): Answer;
}

export const topic = <Message, Answer = void>(name: string): Topic<Message, Answer> => ({ name });

/** `take` waits for the other servers too, so never call it in a transaction. `busy` speaks of this server alone. */
export interface SharedTurns extends Turns {
  /** Whether any server has this turn, or waits for it. */
  taken(key: string): Promise<boolean>;
}

export interface Peers {
  /** Null if there can be no other server. A fleet's server has a new one at each start. */
  id: string | null;
  turns: SharedTurns;
  /** Each topic has one handler. */
  on<Message, Answer>(topic: Topic<Message, Answer>, handler: (message: Message) => Answer | Promise<Answer>): void;
  /** Reaches every other server that is alive, in the order told, unless this one dies first. */
  tell<Message>(topic: Topic<Message>, message: Message): void;
  /** Waits until every other server has answered or is gone. Empty answers are left out. */
  ask<Message, Answer>(topic: Topic<Message, Answer>, message: Message): Promise<NonNullable<Answer>[]>;
  /** Called when another server has gone, and its turns and roles are free. */
  onDeparture(listener: () => void): void;
  /**
   * Of the servers that stand for a role, one at a time does its duty. A role stays where it is until that server goes,
   * unless it is `spread`: those move when a server joins, so that each has about as many.
   */
  stand(role: string, duty: () => Disposable, options?: { spread: boolean }): Disposable;
}

export function alone(): Peers {
  const turns = createTurns();
  return {
    id: null,
    turns: { ...turns, taken: async (key) => turns.busy(key) },
    on: () => undefined,
    tell: () => undefined,
    ask: async () => [],
    onDeparture: () => undefined,
    stand: (_role, duty) => duty(),
  };
}

export const isAlone = ({ peers }: { peers: Peers }): boolean => peers.id === null;
