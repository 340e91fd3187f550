"""Create the course tables, and convert a format 1 gradebook into them."""

import sqlalchemy as sa
from alembic import op

from judge.storage import columns
from judge.storage.migrations import format_1

revision = "0001"
down_revision = None


def upgrade() -> None:
    connection = op.get_bind()
    old_names = format_1.rename_tables(connection)
    tables: dict[str, sa.Table] = {}

    def create_table(name: str, *items: sa.schema.SchemaItem) -> None:
        tables[name] = op.create_table(name, *items)

    create_table(
        "assignments",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", columns.UserText(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    create_table(
        "course",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    create_table(
        "course_settings",
        sa.Column("name", columns.UserText(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    create_table(
        "outcomes",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("max_score", sa.Double(), nullable=False),
        sa.Column("file", columns.UserText(), nullable=False),
        sa.Column("is_body_required", sa.Boolean(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    create_table(
        "runs",
        sa.Column("token", columns.UserText(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("token"),
    )
    op.create_index("ix_runs_expires", "runs", ["expires"])

    create_table(
        "users",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("identifier", columns.UserText(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("retired_id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("identifier", "type", "retired_id"),
    )
    create_table(
        "version_sets",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    create_table(
        "accounts",
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("is_revoked", sa.Boolean(), nullable=False),
        sa.Column("signed_in", columns.UtcTime(), nullable=True),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("user_id"),
    )
    create_table(
        "api_tokens",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("issued", columns.UtcTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("digest"),
        sa.UniqueConstraint("user_id"),
    )
    create_table(
        "assignment_settings",
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("name", columns.UserText(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.PrimaryKeyConstraint("assignment_id", "name"),
    )
    create_table(
        "audit_log",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("time", columns.UtcTime(), nullable=False),
        sa.Column("author", columns.UserText(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=True),
        sa.Column("user_id", sa.Integer(), nullable=True),
        sa.Column("detail", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_audit_log_assignment_id", "audit_log", ["assignment_id"])
    op.create_index("ix_audit_log_user_id", "audit_log", ["user_id"])

    create_table(
        "comments",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("text", columns.UserText(), nullable=False),
        sa.Column("reason", columns.UserText(), nullable=False),
        sa.Column("author", columns.UserText(), nullable=False),
        sa.Column("time", columns.UtcTime(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_comments_assignment_id", "comments", ["assignment_id"])
    op.create_index("ix_comments_user_id", "comments", ["user_id"])

    create_table(
        "drafts",
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("code", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("assignment_id", "user_id", "challenge"),
    )
    create_table(
        "enrollments",
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", columns.UserText(), nullable=False),
        sa.Column("email", columns.UserText(), nullable=False),
        sa.Column("group_name", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("user_id"),
    )
    create_table(
        "exam_starts",
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("time", columns.UtcTime(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("assignment_id", "user_id"),
    )
    create_table(
        "extensions",
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("learner_key", columns.UserText(), nullable=False),
        sa.Column("deadline", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.PrimaryKeyConstraint("assignment_id", "position"),
    )
    create_table(
        "links",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("ix_links_user_id", "links", ["user_id"])

    create_table(
        "overrides",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("points", sa.Double(), nullable=True),
        sa.Column("reason", columns.UserText(), nullable=False),
        sa.Column("author", columns.UserText(), nullable=False),
        sa.Column("time", columns.UtcTime(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_overrides_assignment_id", "overrides", ["assignment_id"])
    op.create_index("ix_overrides_user_id", "overrides", ["user_id"])

    create_table(
        "sections_read",
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("section", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("assignment_id", "user_id", "challenge", "section"),
    )
    create_table(
        "sessions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("ix_sessions_expires", "sessions", ["expires"])
    op.create_index("ix_sessions_user_id", "sessions", ["user_id"])

    create_table(
        "submitters",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("layout", sa.Text(), nullable=False),
        sa.Column("name", columns.UserText(), nullable=False),
        sa.Column("email", columns.UserText(), nullable=False),
        sa.Column("group_name", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("assignment_id", "user_id"),
    )
    create_table(
        "attempts",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("submitter_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("submitted", columns.IsoTime(), nullable=True),
        sa.Column("stored", columns.UtcTime(), nullable=False),
        sa.Column("is_flagged_late", sa.Boolean(), nullable=False),
        sa.Column("is_damaged", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["submitter_id"], ["submitters.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_attempts_submitter_id", "attempts", ["submitter_id"])

    create_table(
        "enrollment_aliases",
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("alias", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["enrollments.user_id"]),
        sa.PrimaryKeyConstraint("user_id", "position"),
    )
    create_table(
        "enrollment_sections",
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("section", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["enrollments.user_id"]),
        sa.PrimaryKeyConstraint("user_id", "position"),
    )
    create_table(
        "submitter_aliases",
        sa.Column("submitter_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("alias", columns.UserText(), nullable=False),
        sa.Column("is_name", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["submitter_id"], ["submitters.id"]),
        sa.PrimaryKeyConstraint("submitter_id", "position"),
    )
    create_table(
        "attempt_challenges",
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.PrimaryKeyConstraint("attempt_id", "position"),
    )
    create_table(
        "manual_points",
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("question", columns.UserText(), nullable=False),
        sa.Column("points", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.PrimaryKeyConstraint("attempt_id", "challenge", "question"),
    )
    create_table(
        "attempt_notes",
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("note", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.PrimaryKeyConstraint("attempt_id", "position"),
    )
    create_table(
        "attempt_prefixes",
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("path", columns.UserText(), nullable=False),
        sa.Column("prefix", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.PrimaryKeyConstraint("attempt_id", "position"),
    )
    create_table(
        "attempt_sources",
        sa.Column("submitter_id", sa.Integer(), nullable=False),
        sa.Column("source", columns.UserText(), nullable=False),
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.ForeignKeyConstraint(["submitter_id"], ["submitters.id"]),
        sa.PrimaryKeyConstraint("submitter_id", "source"),
    )
    create_table(
        "files",
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("path", columns.UserText(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.PrimaryKeyConstraint("attempt_id", "position"),
    )
    create_table(
        "jobs",
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("lease_owner", sa.Text(), nullable=True),
        sa.Column("lease_expires", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.PrimaryKeyConstraint("attempt_id", "challenge"),
    )
    create_table(
        "results",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("cache_key", sa.Text(), nullable=False),
        sa.Column("is_reusable", sa.Boolean(), nullable=False),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.Column("time", columns.UtcTime(), nullable=False),
        sa.Column("outcome_digest", sa.Text(), nullable=False),
        sa.Column("versions_digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.ForeignKeyConstraint(["outcome_digest"], ["outcomes.digest"]),
        sa.ForeignKeyConstraint(["versions_digest"], ["version_sets.digest"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_results_attempt_id", "results", ["attempt_id"])
    op.create_index("ix_results_cache_key", "results", ["cache_key"])
    create_table(
        "changes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("attempt_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("assignment_id", "id"),
    )

    op.bulk_insert(tables["course"], [{"id": 1, "revision": 0}])
    if old_names:
        format_1.Converter(connection, old_names, tables).convert_tables()
