"""Why a period was off: its root causes, and what each of them cost."""
