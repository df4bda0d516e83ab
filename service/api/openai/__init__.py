"""`/v1`: OpenAI's routes for fine-tuning and chat, as a thin layer over ordinary files and jobs."""

from service.api.openai import chat, files, jobs
from service.api.openai.shared import blueprint, in_their_form

__all__ = ["blueprint", "chat", "files", "in_their_form", "jobs"]
