"""Itemsets against Borgelt's pyfim, whose counts they must equal, and rules in logs with known answers."""

import shutil
from functools import partial

import numpy as np

import footfall
from benchmarks import measure, synthetic
from benchmarks.planted import null_makers
from footfall.columns import from_codes
from footfall.job import Job
from footfall.rules.attributes import AttributeItems
from footfall.rules.build import find_rules
from footfall.rules.pages import frequent_pages, page_transactions
from footfall.rules.patterns import frequent, least_count
from footfall.rules.pruning import tested
from footfall.store.selection import EVERYTHING
from footfall.store.writer import writing
from footfall.terminal import counted
from footfall.visits.sample import sample_sessions

_SIZES = [300] * 60 + [1000] * 60 + [3000] * 50 + [10_000] * 26 + [50_000] * 4  # visits, in 200 logs


def _counts(patterns, names):
    found = {}
    for size in range(1, patterns.size.max() + 1):
        chosen = np.flatnonzero(patterns.size == size)
        found |= {
            frozenset(names[items]): count
            for items, count in zip(patterns.items(chosen, size), patterns.totals[chosen, 0], strict=True)
        }
    return found


def _row(name, transactions, least, ours, peer_options):
    """Time both miners, each from its own form of the data in memory, and compare their itemsets."""
    import fim

    peers = (partial(miner, transactions, supp=-least, **peer_options) for miner in (fim.eclat, fim.fpgrowth))
    theirs = min(measure.seconds(peer, 2) for peer in peers)
    expected = {frozenset(items): count for items, count in fim.eclat(transactions, supp=-least)}
    seconds, found = measure.seconds(ours), _counts(*ours())
    return {
        "work": name,
        "itemsets": f"{len(found):,}",
        "equal to pyfim's": "yes" if found == expected else "NO",
        "pyfim": f"{theirs:.2f} s",
        "footfall": f"{seconds:.2f} s, {theirs / seconds:.1f}×",
    }


def against_pyfim(folder, options):
    random, count = np.random.default_rng(0), 2_000_000
    sizes = {"network": 3000, "time": 4, "weekday": 7, "path": 200, "topic": 12}
    numbers = {name: np.minimum(random.zipf(1.6, count) - 1, size - 1) for name, size in sizes.items()}
    attributes = {
        name: from_codes(codes, [f"{name}={n}" for n in range(sizes[name])])
        for name, codes in numbers.items()
    }
    transactions = list(zip(*(column.to_pylist() for column in attributes.values()), strict=True))
    least = int(least_count(0.01, count))

    def attribute_rules():
        common = {name: column.value_counts() for name, column in attributes.items()}
        values = {
            name: counts.field(0).filter(counts.field(1).to_numpy() >= least).dictionary_decode()
            for name, counts in common.items()
        }
        items = AttributeItems(values, is_pruned=False, counts_visits=False)
        patterns = frequent(items.rows_of(attributes.get, [np.ones(count)] * 2), least)
        assert [batch.rules(p_values) for batch, p_values in tested(patterns, False, 0.3, False)]
        return patterns, np.array([value for _, value in items.items])

    yield _row(
        "attribute rules, 2M requests, support 1%",
        transactions,
        least,
        attribute_rules,
        {"target": "r", "conf": 30},
    )

    if options.logs and (log := options.logs / "shop-clicks-2000.log.gz").exists():
        visits = (
            footfall.ingest(log, store=folder / "store")
            .sql("select list(url_id) from page_views group by session_id")[0]
            .combine_chunks()
        )
        bounds, pages, transactions = visits.offsets.to_numpy(), visits.values.to_numpy(), visits.to_pylist()
        for support in (0.005, 0.001, 0.0005):
            least = int(least_count(support, len(visits)))

            def itemsets(least=least):
                item_of, names = frequent_pages(np.bincount(pages), least)
                return frequent(page_transactions(np.diff(bounds), pages, item_of, False), least), names

            yield _row(
                f"page itemsets, shop-clicks-2000, support {support:.2%}", transactions, least, itemsets, {}
            )


def _rules_of(visits, folder):
    """The rules of these visits with no options, and with no profiles fitted."""
    log, store = folder / "visits.log", folder / "visits-store"
    log.write_text("".join(synthetic.log_lines(visits)))
    shutil.rmtree(store, ignore_errors=True)
    footfall.ingest(log, store=store)
    with writing(store) as opened:
        return find_rules(opened, sample_sessions(opened, Job(), EVERYTHING), Job())[1]["rules"].to_pylist()


def false_rules(folder, options):
    """How many of 200 logs with no structure have no rule, for each kind of log."""
    for name, make in null_makers(options.logs, folder).items():
        kinds = [
            {rule["kind"] for rule in _rules_of(make(count, seed), folder)}
            for seed, count in enumerate(_SIZES)
        ]
        yield {
            "visits": name,
            "logs": len(kinds),
            "with no rule of pages or sequences": sum(found <= {"attribute"} for found in kinds),
            "with no rule at all": kinds.count(set()),
        }


def planted_rules(folder, options):
    """How often it is found that 3% of the visits see /a, and 60% of those /b, at random places among other pages."""
    for kind in synthetic.NULL_KINDS:
        row = {"among": kind}
        for count in (1000, 3000, 10_000):
            firsts = 0
            for seed in range(10):
                random, visits = np.random.default_rng(seed), synthetic.null_visits(kind, count, seed)
                for visit in visits[: count * 3 // 100]:
                    for page in ("/a", "/b") if random.random() < 0.6 else ("/a",):
                        visit.insert(random.integers(len(visit) + 1), page)
                random.shuffle(visits)
                named = [{*rule["antecedent"], rule["consequent"]} for rule in _rules_of(visits, folder)]
                firsts += named[:1] == [{"page=/a", "page=/b"}]
            row[f"{count:,} visits"] = f"{firsts} of 10"
        yield row


def against_clustering(folder, options):
    """The first paper's section 4.3: what frequent itemsets and clusters each make of the same sessions."""
    if not options.logs:
        return
    log, store = options.logs / "epa-1995.log.gz", folder / "store"
    footfall.ingest(log, store=store)
    for support in (0.1, 0.05, 0.02, 0.01):
        result = footfall.mine(
            store=store, report=None, rules="plain", min_support=support, min_confidence=0.8
        )
        figures = result.sql("""
            with sets as (select distinct list_sort(list_append(antecedent, consequent)) as pages, count
                    from rules where kind = 'pages'),
                visits as (select list('page=' || safe_url) as viewed from session_urls join urls using (url_id)
                    join sessions using (session_id) where robot is null group by session_id)
            select (select count(*) from rules where kind = 'pages'), coalesce(max(len(pages)), 0),
                coalesce(max(count), 0),
                (select avg(exists(from sets where list_has_all(viewed, pages))::int) from visits)
            from sets""")
        rules, *rest = figures.to_pylist()[0].values()
        yield _grouping(f"Apriori, support {support:.0%}", counted(rules, "rule"), *rest)
    for method in ("fcmdd", "auto"):
        figures = footfall.mine(store=store, report=None, rules="none", method=method).sql("""
            select count(*), (select count(*) from profile_urls group by profile_id order by 1 desc limit 1),
                max(sessions), sum(sessions)::double / (select count(*) from sessions where robot is null)
            from profile_sizes""")
        profiles, *rest = figures.to_pylist()[0].values()
        yield _grouping(f"--method {method}", counted(profiles, "profile"), *rest)


def _grouping(method, found, pages, sessions, covered):
    return {
        "method": method,
        "finds": found,
        "most pages in one": pages,
        "most sessions in one": sessions,
        "sessions covered": f"{covered:.0%}",
    }
