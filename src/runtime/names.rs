//! Text names for the enums that front ends take as options.

/// Gives a fieldless enum `ALL`, `name`, `Display` and `FromStr`.
macro_rules! named {
    ($type:ident, $what:literal, { $($variant:ident => $name:literal),+ $(,)? }) => {
        impl $type {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that `Display` writes and `FromStr` reads.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = crate::runtime::Error;

            fn from_str(name: &str) -> crate::runtime::Result<Self> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(crate::runtime::Error::UnknownName {
                        what: $what,
                        name: name.to_owned(),
                        choices: [$($name),+].join(", "),
                    }),
                }
            }
        }
    };
}

pub(crate) use named;
