// Rewords the service's errors, which are meant for programs, in terms of the viewer's controls.

const REWORDINGS = [
  [
    /String should match pattern '\^\[A-Za-z0-9\].*/,
    "Use up to 100 letters (A to Z), digits, dots, dashes and underscores, starting with a letter or a digit.",
  ],
  [/String should match pattern .*/, "It has characters that a name cannot have."],
  [/there is no upload called (.+)\. PUT it to .*/, "the service has no file called $1. Press “Upload a file…”."],
  [/must be the name of an upload, .*/, "must be a file that the service has. Press “Upload a file…”."],
  [/Pass\s+(?:--)?keep[_-]changes/, "Choose “Keep the edits and weather”"],
  [/pass\s+(?:--)?discard[_-]changes/, "choose “Discard the edits and weather”"],
  [
    /Pass (?:--)?moved[_-]edits carry .* coordinates\./,
    "Under “If the ground has moved”, choose to carry the builds or to leave them.",
  ],
  [/pass (?:--)?moved[_-]edits leave/, "choose “Leave the builds where they are”"],
  [/set keep_land to false/, "untick “Keep the land”"],
  [/^world: there is none called (.*)/, "There is no world called $1."],
  [/^world: job \S+ on (.+) is (\w+)\. Cancel it/, "A job on $1 is $2. Cancel it under Bakes"],
  [/^world: (.+ is being written)/, "$1"],
  [/^revision: (.+ has no revision)/, "$1"],
  [/^id: only the newest/, "Only the newest"],
  [/^body: needs either cron or interval/, "cron: Fill in either Cron or the interval."],
  // The list of features on the screen counts from 1.
  [
    /features\[(\d+)\]\.([a-z]+)(?:\.([^:]+))?: (Field required)?/,
    (_, index, kind, key, missing) =>
      `features: ${key ? `The ${key} of feature` : "Feature"} ${+index + 1} (${kind}) ${missing ? "is needed" : ""}`,
  ],
  [/^(?:body|request): /, ""],
];

export const reworded = (message) =>
  message
    .split("\n")
    .map((line) => REWORDINGS.reduce((text, [pattern, plain]) => text.replace(pattern, plain), line))
    .join("\n");
