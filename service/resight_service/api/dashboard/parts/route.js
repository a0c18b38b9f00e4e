// Choosing a link, or a route of several links.

import { field, notice, select } from "../dom.js";
import { h } from "../preact.js";
import { linkName } from "./roads.js";

const routeName = (cameras) => cameras.join(" → ");

export const routeParameter = (cameras) => ({ route: JSON.stringify(cameras) });

export function chosenRoute(view, links) {
  if (!view.get("route")) return [links[0].from, links[0].to];
  try {
    return JSON.parse(view.get("route")).map(String);
  } catch {
    return [];
  }
}

// An old or damaged bookmark may name a route that the site does not have.
export function requireRoute(route, links) {
  const isLink = (to, index) => links.some((link) => link.from === route[index] && link.to === to);
  if (route.length < 2 || !route.slice(1).every(isLink))
    throw new Error("The site has no such route. Choose a link.");
  return route;
}

// A first link, and then one choice for each further camera.
export function routeFields(view, links, route) {
  const choose = (cameras) => view.go({ ...routeParameter(cameras), free_flow: "" });
  const starts = links.map((one) => [JSON.stringify([one.from, one.to]), linkName(one)]);
  const start = select(starts, JSON.stringify(route.slice(0, 2)), (value) => choose(JSON.parse(value)));
  const fields = [field("Link", start)];
  for (let step = 2; step <= route.length; step++) {
    const onward = links.filter((one) => one.from === route[step - 1]).map((one) => [one.to, one.to]);
    const extend = (camera) => choose([...route.slice(0, step), camera].filter(Boolean));
    if (onward.length)
      fields.push(field("Then to", select([["", "–"], ...onward], route[step] ?? "", extend)));
  }
  return fields;
}

// For a link whose ends are also joined by way of other cameras.
export const bridgeNotice = (view, route) =>
  notice(
    `These cameras are also joined by way of ${route.slice(1, -1).join(" and ")}. If that is the same road, this link has only the vehicles that were not seen there, and the rest are on the route `,
    h("a", { href: view.address(routeParameter(route)) }, routeName(route)),
    ".",
  );
