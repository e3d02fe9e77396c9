TeardownError: {exit_code: 1, outcome: failed, caught_by: []}
TransientError: {exit_code: 1, outcome: failed, caught_by: [TeardownError]}
StoppedError: {exit_code: 1, outcome: failed, caught_by: [TeardownError]}
BadInputError: {exit_code: 2, outcome: failed, caught_by: [TeardownError]}
NoSuchTargetError: {exit_code: 2, outcome: failed, caught_by: [BadInputError, TeardownError]}
BlockedError: {exit_code: 3, outcome: blocked, caught_by: [TeardownError]}
LostError: {exit_code: 3, outcome: blocked, caught_by: [BlockedError, TeardownError]}
RefusedError: {exit_code: 4, outcome: refused, caught_by: [TeardownError]}
