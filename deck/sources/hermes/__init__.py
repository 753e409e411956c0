"""Hermes: its scheduler, its cron jobs and its sessions."""
