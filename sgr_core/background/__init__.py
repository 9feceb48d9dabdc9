"""What a server or a worker does when nobody asks: schedules, webhooks and the deadlines of approvals."""
