"""Who may use the gateway: senders, pairings, owners and sign-in links."""
