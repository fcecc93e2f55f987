// Fills each <div data-footfall> with links for this visitor, and reorders each <ul data-footfall-order>.
// It asks recommendations.json beside itself, which is a footfall server or an exported file.
(() => {
  "use strict";
  const COOKIE = "footfall", PREFIX = "footfall:", LIFE_SECONDS = 7 * 86400;
  const MOST_KEPT = 500; // pages that are not offered again
  const MOST_SENT = 12, MOST_BYTES = 1500, MOST_ASKED = 100; // within the server's limits
  const FOR_ORDER = 30; // suggestions, so that most links of a list get some
  const SAMPLED_LINKS = 12; // enough to know a list again
  const FADING = 0.7; // of a page's weight, for each later page
  const TIMEOUT_MS = 5000; // a later answer would change a page that is being read
  const script = document.currentScript;
  const isStatic = "static" in script.dataset, isPrivate = navigator.globalPrivacyControl === true;
  const isPath = (text) => /^\/(?![/\\])[!-~]{0,1000}$/.test(text);
  const attempt = (action, fallback) => { try { return action(); } catch { return fallback; } };
  const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];

  // Addresses

  // One spelling for /a, /a/ and /a/index.html.
  function parts(href) {
    const url = new URL(href, location.href);
    const path = attempt(() => decodeURI(url.pathname), url.pathname).replace(/\/((index|default)\.\w+)?$/i, "");
    return { path, query: [...url.searchParams].map(String) };
  }

  const isHome = (href) => !parts(href).path && !parts(href).query.length;
  const isSame = (href, other) => JSON.stringify(parts(href)) === JSON.stringify(parts(other));
  const hasQueryOf = (page, other) => other.query.every((pair) => page.query.includes(pair));

  // A test of whether a page is the link's target or lies under it.
  function coveredBy(link) {
    if (link.origin !== location.origin || isHome(link.href)) return () => false;
    const target = parts(link.href);
    const isUnder = (path) => path === target.path || (target.path !== "" && path.startsWith(`${target.path}/`));
    return (page) => isUnder(page.path) && hasQueryOf(page, target);
  }

  // The history. Each page has its own key in localStorage, so that tabs cannot overwrite each other.

  // The pages read, the latest last. Those that have expired are deleted.
  function readHistory() {
    const pages = attempt(() => Object.keys(localStorage), []).filter((key) => key.startsWith(PREFIX)).map((key) => ({
      time: 0, lists: [], ...attempt(() => JSON.parse(localStorage[key])), href: key.slice(PREFIX.length),
    }));
    const isWanted = !isPrivate && (isStatic || `; ${document.cookie}`.includes(`; ${COOKIE}=`));
    const kept = pages.filter((page) => isWanted && isPath(page.href) && page.time > Date.now() - LIFE_SECONDS * 1000)
      .sort((a, b) => a.time - b.time).slice(-MOST_KEPT);
    pages.filter((page) => !kept.includes(page)).forEach((page) => localStorage.removeItem(PREFIX + page.href));
    return kept;
  }

  const cookieValue = (hrefs) => hrefs.map((href) => encodeURIComponent(href).replaceAll("%2F", "/")).join("|");

  // The latest pages that fit in a request or in the cookie, each once.
  function latest(hrefs) {
    const kept = hrefs.filter((href, at) => hrefs.lastIndexOf(href) === at).slice(-MOST_SENT);
    while (cookieValue(kept).length > MOST_BYTES) kept.shift();
    return kept;
  }

  function setCookie(hrefs) {
    const life = hrefs.length ? LIFE_SECONDS : 0, secure = location.protocol === "https:" ? "; Secure" : "";
    document.cookie = `${COOKIE}=${cookieValue(latest(hrefs))}; Path=/; Max-Age=${life}; SameSite=Lax${secure}`;
  }

  // Only what an answer calls public is kept, so no token or search ever is.
  function remember(href, lists, isReturn) {
    const hrefs = readHistory().map((page) => page.href);
    if (isPrivate || (isReturn && hrefs.includes(href))) return;
    if (!isStatic) setCookie([...hrefs, href]);
    attempt(() => localStorage.setItem(PREFIX + href, JSON.stringify({ time: Date.now(), lists })));
  }

  // Index pages

  // A sample of the links' texts in each ordered list. One that leads to this very page is a menu, and left out.
  function sampleLists() {
    const here = parts(location.href);
    return all("[data-footfall-order]").map((list) => all("a[href]", list))
      .filter((links) => !links.some((link) => !link.hash && coveredBy(link)(here)))
      .map((links) => links.map((link) => link.textContent.trim()).sort().slice(0, SAMPLED_LINKS));
  }

  // An index is the home page, or has an ordered list of its own. A menu is on other pages too.
  function isIndex(page, pages) {
    const others = pages.filter((other) => other !== page && !isHome(other.href));
    const elsewhere = new Set(others.flatMap((other) => other.lists.flat()));
    const isOwn = (texts) => texts.filter((text) => !elsewhere.has(text)).length > texts.length / 2;
    return isHome(page.href) || page.lists.some(isOwn);
  }

  // The pages to go by, the current one last. An index says nothing of its visitor, so there others count most.
  function question(current, history) {
    const earlier = history.filter((page) => !isSame(page.href, current.href)).slice(-MOST_SENT);
    const read = earlier.filter((page) => !isIndex(page, [...earlier, current]));
    const index = read.length > 0 && isIndex(current, earlier);
    const ordered = index ? [...earlier.filter((page) => !read.includes(page)), ...read] : earlier;
    return { pages: latest([...ordered, current].map((page) => page.href)), index };
  }

  // Answers

  async function get(parameters, options) {
    const address = new URL("recommendations.json", script.src);
    address.search = new URLSearchParams(parameters);
    const response = await fetch(address, { referrerPolicy: "origin", ...options });
    if (!response.ok) throw new Error(`${address.pathname} gave status ${response.status}`);
    return response.json();
  }

  // The path is sent alone. Only if the server names parameters that select a page there, those follow.
  async function askServer(url, questionFor, top) {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const ask = (href) => {
      const { pages, index } = questionFor(href);
      return get([...Object.entries({ top, index, host: url.hostname }), ...pages.map((page) => ["page", page])], { signal });
    };
    const answer = await ask(url.pathname);
    if ("popular" in answer) return fromFile(answer, url, questionFor); // an export, without data-static
    const selects = (pair) => answer.parameters?.includes([...new URLSearchParams(pair).keys()][0]);
    const query = url.search.slice(1).split("&").filter(selects).join("&");
    return query ? ask(`${url.pathname}?${query}`) : answer;
  }

  // An exported file has each page's related pages. Those of recent pages count most.
  function fromFile(file, url, questionFor) {
    const hrefs = file.pages.map((page) => page.href), here = parts(url);
    // The current page has the same path, and as much of the query as can be.
    const [current] = hrefs.filter((href) => {
      const page = parts(href);
      return page.path === here.path && hasQueryOf(here, page);
    }).sort((a, b) => parts(b).query.length - parts(a).query.length);
    const { pages, index } = questionFor(current ?? url.pathname);
    const seen = pages.filter((href) => hrefs.includes(href)), byAge = [...seen].reverse();
    if (index && current) byAge.push(byAge.shift());
    const found = new Map();
    const add = (related, weight, reason) => related.forEach(([page, own, score]) => {
      const { href, title } = file.pages[page];
      if (!found.has(href)) found.set(href, { href, title, reason: reason ?? file.reasons[own], score: 0 });
      found.get(href).score += weight * (score + 1e-4);
    });
    byAge.forEach((href, age) => add(file.pages[hrefs.indexOf(href)].related, FADING ** age, age ? file.reasons.at(-1) : null));
    add(file.popular, 0.01, null);
    seen.forEach((href) => found.delete(href));
    return { profile: null, seen, pages: [...found.values()].sort((a, b) => b.score - a.score) };
  }

  // The page

  let touched = null; // a finger does not hover
  const isInUse = (element) => element.matches(":hover, :focus-within") || element.contains(touched);
  const wanted = (block) => Number.parseInt(block.dataset.footfall, 10) || 5;
  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function fill(block, pages) {
    const list = block.querySelector(".footfall-pages") ?? block.appendChild(create("ul", { className: "footfall-pages" }));
    const focused = list.querySelector(":focus"), old = [...list.children], shown = pages.slice(0, wanted(block));
    shown.forEach(({ href, title, reason }, at) => {
      const item = create("li");
      item.append(create("a", { href, textContent: title }), " ", create("small", { textContent: reason }));
      if (!old[at]) list.append(item);
      else if (!old[at].isEqualNode(item)) old[at].replaceWith(item);
    });
    old.slice(shown.length).forEach((item) => item.remove());
    block.hidden = !shown.length;
    if (focused?.isConnected === false) {
      const links = all("a", list);
      (links.find((link) => link.href === focused.href) ?? links[0])?.focus({ preventScroll: true });
    }
  }

  // A link gains from the suggested and the recent pages that are it or lie under it. Ties keep their order.
  function reorder(list, pages, read) {
    const recent = latest(read).reverse().map((href, age) => ({ href, score: 0.5 * FADING ** age }));
    const scored = [...pages, ...recent].map(({ href, score }) => ({ ...parts(href), score: score + 1e-4 }));
    const items = [...list.children].flatMap((item) => {
      const link = item.matches("a[href]") ? item : item.querySelector("a[href]");
      return link ? [{ item, worth: scored.filter(coveredBy(link)).reduce((sum, page) => sum + page.score, 0) }] : [];
    });
    const sorted = [...items].sort((a, b) => b.worth - a.worth);
    const moves = items.flatMap(({ item }, at) =>
      sorted[at].item === item ? [] : [[list.insertBefore(document.createComment(""), item), sorted[at].item]]);
    moves.forEach(([place, item]) => place.replaceWith(item));
  }

  let turns = 0, filledAt = null, returnedTo = null;

  async function adapt() {
    if (isStatic || isPrivate) setCookie([]);
    const turn = ++turns, url = new URL(location.href), lists = sampleLists(), before = readHistory();
    const blocks = all("[data-footfall]"), ordered = all("[data-footfall-order]");
    const questionFor = (href) => question({ href, lists }, before);
    // The pages that are too old to be sent may come back as suggestions, and are taken out here.
    const needed = Math.max(1, ...blocks.map(wanted), ordered.length && FOR_ORDER);
    const top = Math.min(MOST_ASKED, needed + Math.max(0, before.length + 1 - MOST_SENT));
    let answer = null;
    try {
      answer = isStatic
        ? fromFile(await get([], { cache: "no-cache" }), url, questionFor)
        : await askServer(url, questionFor, top);
    } catch (error) {
      console.warn("footfall:", error.message);
    }
    // The last public page is the current one, unless that is not public.
    const last = answer?.seen.at(-1), isKnown = before.some((page) => page.href === last);
    if (last && (!isKnown || parts(last).path === parts(url).path)) remember(last, lists, returnedTo === url.href);
    if (turn !== turns) return;
    const read = readHistory().map((page) => page.href);
    const pages = answer?.pages.filter((page) => isPath(page.href) && !read.includes(page.href)) ?? [];
    const isSamePage = filledAt === url.pathname + url.search;
    blocks.filter((block) => block.hidden || !isSamePage || !isInUse(block)).forEach((block) => fill(block, pages));
    filledAt = url.pathname + url.search;
    returnedTo = null;
    if (!answer) return;
    ordered.filter((list) => !isInUse(list)).forEach((list) => reorder(list, pages, read));
    document.documentElement.dataset.footfallProfile = answer.profile ?? "";
    document.dispatchEvent(new CustomEvent("footfall", { detail: { ...answer, pages } }));
  }

  // Passing through a page with Back or Forward is no new interest in it.
  const noteReturn = () => { returnedTo = location.href; };
  if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") noteReturn();
  addEventListener("popstate", noteReturn);
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    noteReturn();
    adapt();
  });
  addEventListener("pointerdown", (event) => { touched = event.target; }, { capture: true, passive: true });
  document.addEventListener("footfall:refresh", adapt);
  if (document.prerendering) document.addEventListener("prerenderingchange", start);
  else start();

  function start() {
    if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", adapt);
    else adapt();
  }
})();
