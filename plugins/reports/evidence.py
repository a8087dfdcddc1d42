"""Searching a report's sources for evidence, with each query in each of their languages."""

from ...core import CompletionFailed
from . import phrases
from .context import ReportContext
from .languages import language_in
from .roles import SearchBrief
from .state import Section

_MOST_QUERIES = 4
_LONGEST_QUERY = 500


async def search_evidence(ctx: ReportContext, section: Section, queries: list[str]) -> bool:
    """Add passages that match the queries to a section's evidence. Return whether any was new."""
    had = section.evidence or []
    queries = await in_source_languages(ctx, queries)
    section.search_again = False  # Only now, so that a failed translation does not clear it.
    found = await ctx.sources.search(
        SearchBrief(section_id=section.id, search_queries=queries, existing_sources=had)
    )
    section.evidence = had + found.additional_content
    return found.success


async def in_source_languages(ctx: ReportContext, queries: list[str]) -> list[str]:
    """Return the first few queries, followed by their translations into the sources' languages.

    It calls the model once for each language that some query is not in. If the model answers but
    cannot translate, the report says so. Raise CompletionFailed if it does not answer.
    """
    report = ctx.report
    distinct = dict.fromkeys(each.strip()[:_LONGEST_QUERY] for each in queries)
    queries = list(filter(None, distinct))[:_MOST_QUERIES]
    translated = []
    for language in await ctx.sources.languages():
        if foreign := [each for each in queries if language_in(each) not in (language, "")]:
            try:
                translated += await ctx.team.translate(foreign, language)
            except CompletionFailed as error:
                if error.cause != "malformed":
                    raise
                if (note := phrases.NOT_TRANSLATED(report.language)) not in report.skipped:
                    report.skipped.insert(0, note)
    return queries + [each[:_LONGEST_QUERY] for each in translated]
