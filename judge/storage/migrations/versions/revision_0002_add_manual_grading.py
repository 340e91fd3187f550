"""Add rubrics, answer grades and regrade requests."""

import sqlalchemy as sa
from alembic import op

from judge.storage import columns

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "rubrics",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("question", columns.UserText(), nullable=False),
        sa.Column("starts_at_maximum", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["assignment_id"], ["assignments.id"], name=op.f("fk_rubrics_assignment_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rubrics")),
        sa.UniqueConstraint(
            "assignment_id", "challenge", "question", name=op.f("uq_rubrics_assignment_id")
        ),
    )
    op.create_table(
        "rubric_entries",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("rubric_id", sa.Integer(), nullable=False),
        sa.Column("text", columns.UserText(), nullable=False),
        sa.Column("points", sa.Double(), nullable=False),
        sa.Column("is_deleted", sa.Boolean(), nullable=False),
        sa.Column("spec_text", columns.UserText(), nullable=True),
        sa.Column("spec_points", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["rubric_id"], ["rubrics.id"], name=op.f("fk_rubric_entries_rubric_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rubric_entries")),
    )
    with op.batch_alter_table("rubric_entries", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_rubric_entries_rubric_id"), ["rubric_id"], unique=False
        )

    op.create_table(
        "saved_comments",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("rubric_id", sa.Integer(), nullable=False),
        sa.Column("text", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(
            ["rubric_id"], ["rubrics.id"], name=op.f("fk_saved_comments_rubric_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_saved_comments")),
    )
    with op.batch_alter_table("saved_comments", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_saved_comments_rubric_id"), ["rubric_id"], unique=False
        )

    op.create_table(
        "answer_grades",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("question", columns.UserText(), nullable=False),
        sa.Column("adjustment", sa.Double(), nullable=True),
        sa.Column("is_confirmed", sa.Boolean(), nullable=False),
        sa.Column("comment", columns.UserText(), nullable=False),
        sa.Column("author", columns.UserText(), nullable=False),
        sa.Column("time", columns.UtcTime(), nullable=False),
        sa.Column("base_id", sa.Integer(), nullable=False),
        sa.Column("batch", sa.Text(), nullable=False),
        sa.Column("is_conflict", sa.Boolean(), nullable=False),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], name=op.f("fk_answer_grades_attempt_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_answer_grades")),
    )
    with op.batch_alter_table("answer_grades", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_answer_grades_attempt_id"), ["attempt_id"], unique=False
        )

    op.create_table(
        "answer_leases",
        sa.Column("rubric_id", sa.Integer(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("grader", columns.UserText(), nullable=False),
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], name=op.f("fk_answer_leases_attempt_id")
        ),
        sa.ForeignKeyConstraint(
            ["rubric_id"], ["rubrics.id"], name=op.f("fk_answer_leases_rubric_id")
        ),
        sa.PrimaryKeyConstraint("rubric_id", "owner", name=op.f("pk_answer_leases")),
    )
    op.create_table(
        "regrade_requests",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("attempt_id", sa.Integer(), nullable=False),
        sa.Column("learner", columns.UserText(), nullable=False),
        sa.Column("challenge", columns.UserText(), nullable=False),
        sa.Column("question", columns.UserText(), nullable=False),
        sa.Column("text", columns.UserText(), nullable=False),
        sa.Column("time", columns.UtcTime(), nullable=False),
        sa.Column("response", columns.UserText(), nullable=False),
        sa.Column("responder", columns.UserText(), nullable=False),
        sa.Column("response_time", columns.UtcTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], name=op.f("fk_regrade_requests_attempt_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_regrade_requests")),
    )
    with op.batch_alter_table("regrade_requests", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_regrade_requests_attempt_id"), ["attempt_id"], unique=False
        )

    op.create_table(
        "answer_grade_entries",
        sa.Column("grade_id", sa.Integer(), nullable=False),
        sa.Column("entry_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["rubric_entries.id"], name=op.f("fk_answer_grade_entries_entry_id")
        ),
        sa.ForeignKeyConstraint(
            ["grade_id"], ["answer_grades.id"], name=op.f("fk_answer_grade_entries_grade_id")
        ),
        sa.PrimaryKeyConstraint("grade_id", "entry_id", name=op.f("pk_answer_grade_entries")),
    )
    op.create_table(
        "line_comments",
        sa.Column("grade_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("text", columns.UserText(), nullable=False),
        sa.Column("code", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(
            ["grade_id"], ["answer_grades.id"], name=op.f("fk_line_comments_grade_id")
        ),
        sa.PrimaryKeyConstraint("grade_id", "position", name=op.f("pk_line_comments")),
    )
    op.drop_table("manual_points")
