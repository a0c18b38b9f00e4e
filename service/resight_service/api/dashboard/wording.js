// The API's names and messages, in the words of the screens.

export const REASONS = {
  camera_outage: "a camera was not watching",
  near_window_bound: "trips are near the longest time searched",
  matching_collapsed: "far fewer matches than usual",
  not_surveyed: "not surveyed",
  bridge: "its traffic goes by way of another camera",
  too_short: "the periods are too short",
  too_few_samples: "too few trips",
};

// The controls' labels, by the API's parameters.
const LABELS = {
  since: "From",
  until: "To",
  hours: "Hours",
  weekdays: "Days",
  interval_s: "Interval",
  free_flow_s: "Free flow",
  time_zone: "Time zone",
  title: "Title",
  reason: "Reason",
  lifetime_s: "Watch for",
  matches: "Matches",
  unmatched: "Unmatched",
};

// The API names a parameter as `query.hours:`, as `hours:` or as `'hours'`.
const PARAMETER = /\b(?:query|body)\.(\w+)|^(\w+)(?=:)|'(since|until|\w+_s)'/g;

const PHRASES = [
  [/the crop of report '.*'/, "this vehicle's picture"],
  [/\bcrop(s?)\b/g, "picture$1"],
  [/Input should be a valid (number|integer).*/, "type a number"],
  [/Input should be/, "it must be"],
];

export function inUsersWords(detail) {
  const plain = PHRASES.reduce((text, [pattern, words]) => text.replace(pattern, words), detail);
  const text = plain.replace(PARAMETER, (whole, ...names) => {
    const name = names.slice(0, 3).find(Boolean);
    return Object.hasOwn(LABELS, name) ? LABELS[name] : whole;
  });
  return `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith("?") ? "" : "."}`;
}
