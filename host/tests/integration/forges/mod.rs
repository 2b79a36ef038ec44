//! One suite of cases for a real Gitea and the stand-ins of GitHub and GitLab, and what is
//! particular to each.

/// Makes a test on each forge of each function that takes a forge.
macro_rules! on_each_forge {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            use std::sync::Arc;

            use airlock_testkit::forges::{ForgeStandIn, Gitea};

            #[test]
            fn gitea() {
                super::$case(Arc::new(Gitea::start()));
            }

            #[test]
            fn github() {
                super::$case(Arc::new(ForgeStandIn::github()));
            }

            #[test]
            fn gitlab() {
                super::$case(Arc::new(ForgeStandIn::gitlab()));
            }
        }
    )+};
}

mod gates;
mod life;
mod opening;
mod particulars;

use std::sync::Arc;

use airlock_testkit::forges::TestForge;

type Forge = Arc<dyn TestForge>;
