from engine.reasoning.domain import OR, term_key, rank_of  # noqa
