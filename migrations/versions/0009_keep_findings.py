"""Keep a job's findings, and its share of clipped steps"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("clipped_share", sa.Double()))
    op.add_column("jobs", sa.Column("findings", sa.JSON(), nullable=False, server_default="[]"))
