import type { Task } from "@berth/sdk";
import { TasklistIcon } from "@primer/octicons-react";
import { Link } from "@tanstack/react-router";
import { useState } from "react";
import { MOST_LISTED, useTasks } from "../api/queries.ts";
import { Choice, Filter, matches } from "../ui/fields.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Ago, Line, State } from "../ui/text.tsx";

const STATES = ["open", "ended", "all"] as const;

const namesIn = ({ machines }: Task) => machines.map(({ name }) => name).join(", ");

/** Each machine and each build step is given a task, most of which never get a prompt. */
const isLeftOver = ({ prompt, machines, state }: Task) => state === "open" && !prompt && machines.length === 0;

const COLUMNS: Column<Task>[] = [
  {
    title: "Prompt",
    cell: ({ id, prompt }) => (
      <Link to="/tasks/$task" params={{ task: id }} className={prompt ? "opens clip" : "opens clip plain muted"}>
        <Line text={prompt?.replace(/\s+/g, " ") ?? `No prompt (${id})`} />
      </Link>
    ),
  },
  { title: "State", width: 90, cell: ({ state }) => <State state={state} /> },
  { title: "Machines", width: 280, minor: true, cell: (task) => <Line text={namesIn(task) || "None"} /> },
  { title: "Started", width: 90, right: true, cell: ({ createdAt }) => <Ago time={createdAt} /> },
];

export function TasksPage() {
  const [filter, setFilter] = useState("");
  const [state, setState] = useState<(typeof STATES)[number]>("open");
  const tasks = useTasks();
  const isShown = (task: Task) =>
    (state === "all" || (task.state === state && !isLeftOver(task))) &&
    matches(filter, task.prompt, task.id, namesIn(task));
  const empty = (
    <Empty icon={TasklistIcon} title="No tasks to show" command='berth task start dev --prompt "Fix the build"'>
      Every machine has a current task. Give it a prompt, and it is easy to find here.
    </Empty>
  );
  return (
    <Page title="Tasks" about="What agents were asked to do, and what they remember. A task outlives its machines.">
      <section>
        <div className="row between heading">
          <Filter label="Filter by prompt or machine" value={filter} onChange={setFilter} />
          <Choice label="State" options={STATES} value={state} onChange={setState} />
        </div>
        <Card>
          <Loaded query={tasks}>
            {(all) => <Table rows={all.filter(isShown)} columns={COLUMNS} id={({ id }) => id} empty={empty} />}
          </Loaded>
          {tasks.data?.length === MOST_LISTED && <p className="note">berth task ls lists older ones too.</p>}
        </Card>
      </section>
    </Page>
  );
}
