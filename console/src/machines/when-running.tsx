import { MoonIcon, PlayIcon } from "@primer/octicons-react";
import { type ReactNode, useState } from "react";
import { useCan } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import { Empty } from "../ui/states.tsx";
import { useMachine } from "./current.ts";

interface Props {
  to: string;
  /** Once shown it stays, with whatever was typed into it. For what asks nothing of the machine by itself after that. */
  stays?: boolean;
  children: ReactNode;
}

/** Around what would wake the machine, so that only a person's click does. */
export function WhenRunning({ to, stays, children }: Props) {
  const machine = useMachine();
  const canOperate = useCan("operate");
  const [wasShown, setWasShown] = useState(false);
  if (machine.state === "running" && !wasShown) setWasShown(true);
  if (machine.state === "running" || (stays && wasShown)) return children;
  const resume = (
    <Button look="primary" icon={PlayIcon} needs="operate" run={() => machine.resume()}>
      {machine.state === "asleep" ? "Wake it" : "Resume it"}
    </Button>
  );
  return (
    <Empty icon={MoonIcon} title={`This machine is ${machine.state}`} action={resume}>
      It has to run for you to {to}. {canOperate ? "Looking at it does not start it." : "This key cannot start it."}
    </Empty>
  );
}
