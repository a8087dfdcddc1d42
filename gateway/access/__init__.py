"""Who may use the gateway: senders, pairings, owners, sign-in links and browsers."""
