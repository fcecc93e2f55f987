// Fills each <div data-footfall> with links for this visitor, and reorders each <ul data-footfall-order>.
// It asks recommendations.json beside itself, which is a footfall server or an exported file.
(() => {
  "use strict";
  const COOKIE = "footfall", DAYS = 7, MOST_PAGES = 12, MOST_BYTES = 1500, FOR_ORDER = 30, FADING = 0.7;
  const script = document.currentScript;
  const isPrivate = navigator.globalPrivacyControl === true;
  const isPath = (text) => /^\/(?![/\\])[!-~]{0,1000}$/.test(text);
  const attempt = (decode, text) => { try { return decode(text); } catch { return text; } };

  function remembered() {
    const value = document.cookie.match(new RegExp(`(?:^|; )${COOKIE}=([^;]*)`))?.[1] ?? "";
    return value.split("|").map((it) => attempt(decodeURIComponent, it)).filter(isPath);
  }

  const encoded = (page) => encodeURIComponent(page).replaceAll("%2F", "/");

  // The latest pages that fit in the cookie, each once.
  function latest(pages) {
    const kept = pages.filter((it, at) => isPath(it) && pages.lastIndexOf(it) === at).slice(-MOST_PAGES);
    while (kept.map(encoded).join("|").length > MOST_BYTES) kept.shift();
    return kept;
  }

  function remember(pages) {
    const value = isPrivate ? "" : latest(pages).map(encoded).join("|");
    const secure = location.protocol === "https:" ? "; Secure" : "";
    document.cookie = `${COOKIE}=${value}; Path=/; Max-Age=${value ? DAYS * 86400 : 0}; SameSite=Lax${secure}`;
  }

  // One spelling for /a, /a/ and /a/index.html.
  function parts(href) {
    const url = new URL(href, location.href);
    const path = attempt(decodeURI, url.pathname).replace(/\/((index|default)\.\w+)?$/i, "");
    return { path, query: [...url.searchParams].map(String) };
  }

  const isHome = (href) => !parts(href).path && parts(href).query.every((it) => /^(utm_\w+|\w+clid),/.test(it));

  // The place of the page that an address leads to: the same path, and as much of its query as can be.
  function finder(hrefs) {
    const pages = hrefs.map(parts);
    return (href) => {
      const { path, query } = parts(href);
      let best = -1;
      pages.forEach((it, at) => {
        const fits = it.path === path && it.query.every((pair) => query.includes(pair));
        if (fits && (best < 0 || it.query.length > pages[best].query.length)) best = at;
      });
      return best;
    };
  }

  // An exported file has each page's related pages. Those of recent pages count most.
  function fromFile(file, seen, isIndex) {
    const find = finder(file.pages.map((it) => it.href));
    const known = [...new Set(seen.map(find).reverse())].filter((it) => it >= 0).reverse();
    const scores = new Map(), reasons = new Map();
    const add = (related, weight, reason) => related.forEach(([page, own, score]) => {
      scores.set(page, (scores.get(page) ?? 0) + weight * (score + 1e-4));
      reasons.set(page, reasons.get(page) ?? file.reasons[reason ?? own]);
    });
    const byAge = [...known].reverse();
    if (isIndex && byAge[0] === find(seen.at(-1))) byAge.push(byAge.shift());
    byAge.forEach((page, age) => add(file.pages[page].related, FADING ** age, age ? file.reasons.length - 1 : null));
    add(file.popular, 0.01, null);
    const pages = [...scores].filter(([page]) => !known.includes(page)).sort((a, b) => b[1] - a[1]);
    return {
      profile: null,
      seen: known.map((it) => file.pages[it].href),
      pages: pages.map(([page, score]) => {
        const { href, title } = file.pages[page];
        return { href, title, reason: reasons.get(page), score };
      }),
    };
  }

  const wanted = (block) => Number.parseInt(block.dataset.footfall, 10) || 5;

  function fill(block, pages) {
    const list = document.createElement("ul");
    list.className = "footfall-pages";
    for (const page of pages.slice(0, wanted(block))) {
      const link = Object.assign(document.createElement("a"), { href: page.href, textContent: page.title });
      const reason = Object.assign(document.createElement("small"), { textContent: page.reason });
      list.appendChild(document.createElement("li")).append(link, " ", reason);
    }
    block.querySelector(".footfall-pages")?.remove();
    block.append(list);
    block.hidden = !pages.length;
  }

  // A link gains from the suggested and the recent pages that are it or lie under it. Ties keep their order.
  function reorder(parent, { pages, seen }) {
    const recent = seen.map((href, at) => ({ href, score: 0.5 * FADING ** (seen.length - 1 - at) }));
    const scored = [...pages, ...recent].map((it) => ({ ...parts(it.href), score: it.score + 1e-4 }));
    const worth = (link) => {
      const { path, query } = parts(link.href);
      const covers = (it) => it.path === path || (path !== "" && it.path.startsWith(`${path}/`));
      const mine = scored.filter((it) => covers(it) && query.every((pair) => it.query.includes(pair)));
      return link.origin !== location.origin || isHome(link.href) ? 0 : mine.reduce((sum, it) => sum + it.score, 0);
    };
    const items = [...parent.children].flatMap((item) => {
      const link = item.matches("a[href]") ? item : item.querySelector("a[href]");
      return link ? [{ item, worth: worth(link) }] : [];
    });
    const places = items.map(({ item }) => parent.insertBefore(document.createComment(""), item));
    items.sort((a, b) => b.worth - a.worth).forEach(({ item }, at) => places[at].replaceWith(item));
  }

  async function adapt() {
    const seen = latest([...(isPrivate ? [] : remembered()), location.pathname + location.search]);
    remember(seen); // at once, in case the visitor moves on before the answer
    const blocks = [...document.querySelectorAll("[data-footfall]")];
    const lists = [...document.querySelectorAll("[data-footfall-order]")];
    const isIndex = isHome(location.href) || lists.length > 0;
    const address = new URL("recommendations.json", script.src);
    if (!("static" in script.dataset)) {
      const top = Math.min(100, Math.max(1, ...blocks.map(wanted), lists.length && FOR_ORDER));
      address.search = new URLSearchParams({ top, index: isIndex, host: location.hostname });
      seen.forEach((it) => address.searchParams.append("page", it));
    }
    const response = await fetch(address, { referrerPolicy: "origin" });
    if (!response.ok) throw new Error(`${address.pathname} gave status ${response.status}`);
    const body = await response.json();
    const answer = "popular" in body ? fromFile(body, seen, isIndex) : body;
    answer.pages = answer.pages.filter((it) => isPath(it.href));
    remember(answer.seen); // only public pages stay, so no token or search does
    blocks.forEach((it) => fill(it, answer.pages));
    lists.forEach((it) => reorder(it, answer));
    document.documentElement.dataset.footfallProfile = answer.profile ?? "";
    document.dispatchEvent(new CustomEvent("footfall", { detail: answer }));
  }

  const start = () => adapt().catch((error) => console.warn("footfall:", error.message));
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
  addEventListener("pageshow", (event) => event.persisted && start()); // the Back button
  document.addEventListener("footfall:refresh", start);
})();
