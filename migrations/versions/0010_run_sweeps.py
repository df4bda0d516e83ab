"""Run sweeps"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("sweep_id", sa.Text()))
    op.add_column("jobs", sa.Column("rungs", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("jobs", sa.Column("pause_at", sa.BigInteger()))
    op.create_index("ix_jobs_sweep_id", "jobs", ["sweep_id", "id"])
    op.create_table(
        "sweeps",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("spec", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("sources", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request_sha256", sa.Text()),
        sa.Column("created_by", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("status_message", sa.Text()),
        sa.Column("error", sa.JSON(none_as_null=True)),
        sa.Column("was_resumed_after_failure", sa.Boolean(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("seen_changes", sa.BigInteger()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name="pk_sweeps"),
        sa.UniqueConstraint("idempotency_key", name="uq_sweeps_idempotency_key"),
    )
    op.create_index("ix_sweeps_state", "sweeps", ["state"])
    op.create_table(
        "trials",
        sa.Column("sweep_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("job_id", sa.Text()),
        sa.Column("params", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("is_valid", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("is_held", sa.Boolean(), nullable=False),
        sa.Column("is_revived", sa.Boolean(), nullable=False),
        sa.Column("step", sa.BigInteger(), nullable=False),
        sa.Column("rung_scores", sa.JSON(), nullable=False),
        sa.Column("score", sa.Double()),
        sa.Column("loss", sa.Double()),
        sa.Column("status_message", sa.Text()),
        sa.Column("error", sa.JSON(none_as_null=True)),
        sa.Column("changes", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("sweep_id", "number", name="pk_trials"),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["sweeps.id"], "fk_trials_sweep_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], "fk_trials_job_id", ondelete="SET NULL"),
    )
    op.create_index("ix_trials_job_id", "trials", ["job_id"])
    op.create_index("ix_trials_sweep_id_state_changes", "trials", ["sweep_id", "state", "changes"])
    op.create_table(
        "sweep_files",
        sa.Column("sweep_id", sa.Text(), nullable=False),
        sa.Column("file_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("sweep_id", "file_id", name="pk_sweep_files"),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["sweeps.id"], "fk_sweep_files_sweep_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_sweep_files_file_id", "sweep_files", ["file_id"])
