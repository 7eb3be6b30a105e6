//! The members that name a rule and say what came of its match, in alerts and drops.

use detect::Alert;
use protocols::Record;
use rules::{Action, Description};

/// Whether an alert with that action stops its packet.
pub fn blocks(action: Action, inline: bool) -> bool {
    action.drops() && (inline || action != Action::Drop)
}

#[inline]
pub fn write_action(out: &mut Record<'_>, action: Action, inline: bool) {
    out.word("action", if blocks(action, inline) { "blocked" } else { "allowed" });
}

#[inline]
pub fn write_transaction_id(out: &mut Record<'_>, alert: &Alert) {
    if let Some(id) = alert.tx {
        out.number("tx_id", id);
        if alert.tx_guessed {
            out.flag("tx_guessed", true);
        }
    }
}

pub fn write_identity(out: &mut Record<'_>, rule: &Description) {
    out.number("gid", rule.gid);
    out.number("signature_id", rule.sid);
    out.number("rev", rule.rev);
    out.text("signature", &*rule.message);
    out.text("category", rule.class.as_ref().map_or("", |class| &class.text));
    out.number("severity", rule.priority);
}
