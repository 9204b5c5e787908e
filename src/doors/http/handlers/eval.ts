import { evalRoutes } from "../../../contract/api/eval.ts";
import { evaluate } from "../../../core/eval/evaluate.ts";
import { implement } from "../endpoint.ts";

export const evals = implement(evalRoutes, {
  evaluate: ({ core, caller, body, signal }) => evaluate(core, caller, body, signal),
});
