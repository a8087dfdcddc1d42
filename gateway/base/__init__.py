"""What every other part uses: errors, tasks, time, logs and the state folder."""
