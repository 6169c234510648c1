//! What a route remembers of who wants its subject.

use jackfield_limits::ROUTE_FILTERS;

use super::sampler::Probe;

/// The topics that matched one subject in some epoch.
#[derive(Default)]
pub enum Audience {
    #[default]
    Unknown,
    Nobody {
        epoch: u64,
    },
    One {
        epoch: u64,
        topic: u32,
    },
    /// Several topics, or any number for a subject that is cached, sampled or exported.
    Many(Box<ManyTopics>),
}

const _: () = assert!(size_of::<Audience>() == 16, "every route holds one");

pub struct ManyTopics {
    pub epoch: u64,
    pub topics: Vec<u32>,
    pub cached: Option<CachedRoute>,
    pub probe: Option<Probe>,
    pub is_exported: bool,
}

pub struct CachedRoute {
    /// The subject's place in the cache, once it has one.
    pub slot: Option<u32>,
    /// The topics that want its copies.
    pub topics: Vec<u32>,
}

impl ManyTopics {
    /// Those that want the subject, and those that want its copies.
    pub fn count(&self) -> usize {
        self.topics.len() + self.cached.as_ref().map_or(0, |cached| cached.topics.len())
    }

    /// Whether it is too large for a route to keep.
    pub fn is_crowd(&self) -> bool {
        self.count() > ROUTE_FILTERS
    }
}

impl Audience {
    /// Whether the cache, sampler or uplink wants the subject, or a crowd does. It must be up to date.
    #[inline(always)]
    pub fn has_onlookers(&self) -> bool {
        matches!(self, Self::Many(many) if many.cached.is_some() || many.probe.is_some() || many.is_exported || many.is_crowd())
    }

    /// Goes back to what it would have been without a probe.
    pub fn drop_probe(&mut self) {
        let Self::Many(many) = self else { return };
        many.probe = None;
        match (many.epoch, &many.topics[..], many.cached.is_some() || many.is_exported) {
            (epoch, [], false) => *self = Self::Nobody { epoch },
            (epoch, &[topic], false) => *self = Self::One { epoch, topic },
            _ => {}
        }
    }

    #[inline(always)]
    pub fn sole_topic(&self, current: u64) -> Option<u32> {
        if let &Self::One { epoch, topic } = self { (epoch == current).then_some(topic) } else { None }
    }

    #[inline(always)]
    pub fn is_from(&self, current: u64) -> bool {
        match self {
            Self::Unknown => false,
            Self::Nobody { epoch } | Self::One { epoch, .. } => *epoch == current,
            Self::Many(many) => many.epoch == current,
        }
    }

    #[inline(always)]
    pub fn topics(&self) -> &[u32] {
        match self {
            Self::Unknown | Self::Nobody { .. } => &[],
            Self::One { topic, .. } => std::slice::from_ref(topic),
            Self::Many(many) => &many.topics,
        }
    }
}
