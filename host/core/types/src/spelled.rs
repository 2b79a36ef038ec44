//! Enums that are stored and sent as words.

/// Defines an enum with one spelling for each case, which serde, schemars and `Display` all use.
#[macro_export]
macro_rules! spelled_enum {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident {
            $($(#[$case_attribute:meta])* $case:ident = $spelling:literal,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $visibility enum $name {
            $(
                $(#[$case_attribute])*
                #[doc = concat!("\n\nIt is spelled `", $spelling, "`.")]
                #[serde(rename = $spelling)]
                #[schemars(description = "")]
                $case,
            )*
        }

        impl $name {
            /// Gives the word for this case.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$case => $spelling,)*
                }
            }

            /// Finds the case with this spelling.
            pub fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($spelling => Some(Self::$case),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}
