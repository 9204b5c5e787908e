// Topics, questions and answers.
import type { Logger } from "pino";
import { BerthError } from "../../../contract/errors.ts";
import type { Peers, Topic } from "../peers.ts";
import { openPost } from "./post.ts";
import type { Session } from "./session.ts";

type Letter =
  { topic: string; message: unknown; question?: number } | { answers: number; answer?: unknown; failed?: true };

interface Question {
  awaited: Set<string>;
  answers: unknown[];
  outcome: PromiseWithResolvers<unknown[]>;
}

export interface Messages extends Pick<Peers, "on" | "tell" | "ask"> {
  tellOne<Message>(serverId: string, topic: Topic<Message>, message: Message): void;
  /** No answer is awaited any longer from a server that is not among these. */
  noteAlive(serverIds: string[]): void;
}

export async function otherServers(session: Session, id: string): Promise<string[]> {
  return (await session.query<{ id: string }>("select id from servers where id <> $1", [id])).map((row) => row.id);
}

export async function openMessages(session: Session, id: string, log: Logger): Promise<Messages> {
  const handlers = new Map<string, (message: never) => unknown>();
  const questions = new Map<number, Question>();
  let asked = 0;

  function strike(number: number, question: Question, serverId: string): void {
    question.awaited.delete(serverId);
    if (question.awaited.size > 0) return;
    questions.delete(number);
    question.outcome.resolve(question.answers);
  }

  async function receive(from: string, letter: Letter): Promise<void> {
    if ("answers" in letter) {
      const question = questions.get(letter.answers);
      if (!question) return;
      if (letter.failed) {
        const hint = "try again; that server's log has the cause";
        question.outcome.reject(new BerthError("unavailable", "another server could not do its part", { hint }));
      }
      if (letter.answer !== undefined && letter.answer !== null) question.answers.push(letter.answer);
      return strike(letter.answers, question, from);
    }
    const { topic, message, question } = letter;
    try {
      // A server that is still starting has no handlers, and nothing to say.
      const answer = await handlers.get(topic)?.(message as never);
      if (question !== undefined) post.send(from, { answers: question, answer });
    } catch (err) {
      log.error({ err, topic }, "cannot act on another server's message");
      if (question !== undefined) post.send(from, { answers: question, failed: true });
    }
  }
  const post = await openPost<Letter>(session, id, (from, letter) => void receive(from, letter));

  return {
    on: (topic, handler) => void handlers.set(topic.name, handler),
    tell: (topic, message) => post.send(null, { topic: topic.name, message }),
    tellOne: (serverId, topic, message) => post.send(serverId, { topic: topic.name, message }),
    async ask<Message, Answer>(topic: Topic<Message, Answer>, message: Message) {
      const awaited = new Set(await otherServers(session, id));
      if (awaited.size === 0) return [];
      const outcome = Promise.withResolvers<unknown[]>();
      questions.set(++asked, { awaited, answers: [], outcome });
      post.send(null, { topic: topic.name, message, question: asked });
      return (await outcome.promise) as NonNullable<Answer>[];
    },
    noteAlive(serverIds) {
      for (const [number, question] of questions)
        for (const gone of question.awaited.difference(new Set(serverIds))) strike(number, question, gone);
    },
  };
}
