report: {type: object}
report target: {type: string, required: true}
report outcome: {type: string, enum: [blocked, deleted, failed, in-progress, planned, refused], default: in-progress}
report steps: {type: array, default: []}
report steps[]: {type: object}
report steps[] name: {type: string, required: true}
report steps[] state: {type: string, enum: [blocked, done, failed, pending, skipped], default: pending}
report steps[] seconds: {type: number, default: 0.0}
report steps[] resources: {type: array, default: []}
report steps[] resources[]: {type: object}
report steps[] resources[] kind: {type: string, required: true}
report steps[] resources[] namespace: {type: string, default: ''}
report steps[] resources[] name: {type: string, required: true}
report steps[] resources[] action: {type: string, required: true, enum: [delete, keep, wait]}
report steps[] resources[] reason: {type: string, default: ''}
report steps[] blockers: {type: array, default: []}
report steps[] blockers[]: {type: object}
report steps[] blockers[] kind: {type: string, required: true}
report steps[] blockers[] namespace: {type: string, default: ''}
report steps[] blockers[] name: {type: string, required: true}
report steps[] blockers[] reason: {type: string, required: true}
report steps[] blockers[] remedy: {type: string, default: ''}
report steps[] notes: {type: array, default: []}
report steps[] notes[]: {type: string}
report steps[] remaining: {type: integer, default: 0}
report message: {type: string, default: ''}
report not_checked: {type: array, default: []}
report not_checked[]: {type: string}
report exit_code: {type: integer, default: 0}
