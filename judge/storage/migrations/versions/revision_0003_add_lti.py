"""add lti"""

import sqlalchemy as sa
from alembic import op

from judge.storage import columns

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "lti_keys",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("private_key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lti_keys")),
    )
    op.create_table(
        "lti_nonces",
        sa.Column("nonce", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("nonce", name=op.f("pk_lti_nonces")),
    )
    with op.batch_alter_table("lti_nonces", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_lti_nonces_expires"), ["expires"], unique=False)

    op.create_table(
        "lti_platforms",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("paused_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lti_platforms")),
    )
    op.create_table(
        "lti_registrations",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("configuration_url", columns.UserText(), nullable=False),
        sa.Column("token", columns.UserText(), nullable=False),
        sa.Column("parent_origin", columns.UserText(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_lti_registrations")),
    )
    op.create_table(
        "lti_contexts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("platform_id", sa.Integer(), nullable=False),
        sa.Column("deployment_id", columns.UserText(), nullable=False),
        sa.Column("external_id", columns.UserText(), nullable=False),
        sa.Column("title", columns.UserText(), nullable=False),
        sa.Column("requester", columns.UserText(), nullable=False),
        sa.Column("is_approved", sa.Boolean(), nullable=False),
        sa.Column("memberships_url", columns.UserText(), nullable=False),
        sa.Column("line_items_url", columns.UserText(), nullable=False),
        sa.Column("line_items_scope", sa.Text(), nullable=False),
        sa.Column("next_sync", sa.Double(), nullable=False),
        sa.Column("synced", columns.UtcTime(), nullable=True),
        sa.Column("error", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(
            ["platform_id"], ["lti_platforms.id"], name=op.f("fk_lti_contexts_platform_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lti_contexts")),
        sa.UniqueConstraint(
            "platform_id", "deployment_id", "external_id", name=op.f("uq_lti_contexts_platform_id")
        ),
    )
    op.create_table(
        "lti_identities",
        sa.Column("issuer", columns.UserText(), nullable=False),
        sa.Column("subject", columns.UserText(), nullable=False),
        sa.Column("user_type", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", columns.UserText(), nullable=False),
        sa.Column("email", columns.UserText(), nullable=False),
        sa.Column("dropped_enrollment", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_lti_identities_user_id")),
        sa.PrimaryKeyConstraint("issuer", "subject", "user_type", name=op.f("pk_lti_identities")),
    )
    with op.batch_alter_table("lti_identities", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_lti_identities_user_id"), ["user_id"], unique=False)

    op.create_table(
        "lti_line_items",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("context_id", sa.Integer(), nullable=False),
        sa.Column("url", columns.UserText(), nullable=False),
        sa.Column("assignment", columns.UserText(), nullable=False),
        sa.Column("is_listed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["context_id"], ["lti_contexts.id"], name=op.f("fk_lti_line_items_context_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lti_line_items")),
        sa.UniqueConstraint("context_id", "url", name=op.f("uq_lti_line_items_context_id")),
    )
    op.create_table(
        "lti_members",
        sa.Column("context_id", sa.Integer(), nullable=False),
        sa.Column("subject", columns.UserText(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", columns.UserText(), nullable=False),
        sa.Column("email", columns.UserText(), nullable=False),
        sa.Column("sis_id", columns.UserText(), nullable=False),
        sa.Column("is_listed", sa.Boolean(), nullable=False),
        sa.Column("launched", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["context_id"], ["lti_contexts.id"], name=op.f("fk_lti_members_context_id")
        ),
        sa.PrimaryKeyConstraint("context_id", "subject", name=op.f("pk_lti_members")),
    )
    op.create_table(
        "lti_scores",
        sa.Column("line_item_id", sa.Integer(), nullable=False),
        sa.Column("subject", columns.UserText(), nullable=False),
        sa.Column("learner", columns.UserText(), nullable=False),
        sa.Column("points", sa.Double(), nullable=True),
        sa.Column("max_points", sa.Double(), nullable=False),
        sa.Column("timestamp", sa.Double(), nullable=False),
        sa.Column("next_attempt", sa.Double(), nullable=True),
        sa.Column("failure_count", sa.Integer(), nullable=False),
        sa.Column("error", columns.UserText(), nullable=False),
        sa.ForeignKeyConstraint(
            ["line_item_id"], ["lti_line_items.id"], name=op.f("fk_lti_scores_line_item_id")
        ),
        sa.PrimaryKeyConstraint("line_item_id", "subject", name=op.f("pk_lti_scores")),
    )
    with op.batch_alter_table("lti_scores", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_lti_scores_next_attempt"), ["next_attempt"], unique=False
        )
