from engine.project.layout import CASE_ROW_KEY, EDIT_KEY, MARKS_KEY, PURGED_KEY  # noqa
