// The views, by their names in the address.

import { Accuracy } from "./views/accuracy.js";
import { Cameras } from "./views/cameras.js";
import { Comparison } from "./views/comparison.js";
import { Journeys } from "./views/journeys.js";
import { LinkView } from "./views/link.js";
import { Live } from "./views/live.js";
import { Match } from "./views/match.js";
import { Movements } from "./views/movements.js";
import { Network } from "./views/network.js";
import { OriginDestination } from "./views/origin-destination.js";
import { Review } from "./views/review.js";
import { Search } from "./views/search.js";
import { Study } from "./views/study.js";
import { TravelTimes } from "./views/travel-times.js";
import { Volumes } from "./views/volumes.js";
import { Watchlist } from "./views/watchlist.js";

// The views with `sharesPeriod` keep one period and one set of filters between them.
export const VIEWS = [
  { name: "live", title: "Live", component: Live },
  { name: "network", title: "Network", component: Network },
  { name: "travel-times", title: "Travel times", component: TravelTimes, sharesPeriod: true },
  { name: "volumes", title: "Volumes", component: Volumes, sharesPeriod: true },
  { name: "movements", title: "Turning movements", component: Movements, sharesPeriod: true },
  {
    name: "origin-destination",
    title: "Origin–destination",
    component: OriginDestination,
    sharesPeriod: true,
  },
  { name: "journeys", title: "Journeys", component: Journeys, sharesPeriod: true },
  { name: "comparison", title: "Before and after", component: Comparison, sharesPeriod: true },
  { name: "study", title: "Study", component: Study, sharesPeriod: true },
  { name: "review", title: "Review", component: Review, needsOperator: true },
  { name: "accuracy", title: "Accuracy", component: Accuracy },
  { name: "search", title: "Search", component: Search, needsOperator: true },
  { name: "watchlist", title: "Watchlist", component: Watchlist, needsOperator: true },
  { name: "cameras", title: "Cameras", component: Cameras },
  { name: "match", title: "Match", component: Match, isUnlisted: true },
  { name: "link", title: "Link", component: LinkView, isUnlisted: true },
];
