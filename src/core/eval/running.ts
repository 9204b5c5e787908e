import { BerthError } from "../../contract/errors.ts";
import { EVAL_LIMITS } from "../../contract/eval.ts";
import type { Decision } from "../../contract/network/control.ts";

export interface RunningEvals {
  /** Waits for one of the project's places. */
  enter(projectId: string): Promise<Disposable>;
  /** The gateway's decisions for each eval that has a network, by its id. */
  decisions: Map<string, Decision[]>;
}

export function createRunningEvals(): RunningEvals {
  const projects = new Map<string, { running: number; waiting: (() => void)[] }>();
  return {
    decisions: new Map(),
    async enter(projectId) {
      const project = projects.get(projectId) ?? { running: 0, waiting: [] };
      projects.set(projectId, project);
      if (project.waiting.length >= EVAL_LIMITS.waitingInProject) {
        throw new BerthError("no_capacity", `${project.waiting.length} evals of this project are waiting already`, {
          hint: "try again when some have ended",
        });
      }
      if (project.running < EVAL_LIMITS.atOnceInProject) project.running++;
      else await new Promise<void>((resolve) => project.waiting.push(resolve));
      return {
        [Symbol.dispose]() {
          const next = project.waiting.shift();
          if (next) next();
          else if (--project.running === 0) projects.delete(projectId);
        },
      };
    },
  };
}
