//! Application protocols, as rules name them and as recognition finds them.

use protocols::ProtocolId;
use protocols::session::AppProto;

/// A set of outcomes of recognition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AppSet(u64);

/// Its place in an [`AppSet`].
#[inline]
pub(crate) fn app_number(app: AppProto) -> u8 {
    match app {
        AppProto::Unknown => 0,
        AppProto::Failed => 1,
        AppProto::Known(id) => id.index() as u8 + 2,
    }
}

impl AppSet {
    pub const ALL: Self = Self(u64::MAX);

    pub fn of(mut wanted: impl FnMut(ProtocolId) -> bool) -> Self {
        Self(
            protocols::all()
                .filter(|&(id, _)| wanted(id))
                .fold(0, |set, (id, _)| set | 1 << app_number(AppProto::Known(id))),
        )
    }

    /// The protocols that a name in a rule stands for.
    pub fn named(name: &str) -> Self {
        match name {
            "unknown" => Self(1 << app_number(AppProto::Unknown)),
            "failed" => Self(1 << app_number(AppProto::Failed)),
            _ => Self::of(|id| id.protocol().rule_names.contains(&name)),
        }
    }

    #[inline]
    pub fn has(self, number: u8) -> bool {
        self.0.unbounded_shr(number.into()) & 1 != 0
    }

    #[inline]
    pub fn contains(self, app: AppProto) -> bool {
        self.has(app_number(app))
    }

    pub fn protocols(self) -> impl Iterator<Item = ProtocolId> {
        protocols::all().map(|(id, _)| id).filter(move |&id| self.contains(AppProto::Known(id)))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
