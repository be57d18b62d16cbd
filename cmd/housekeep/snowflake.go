//go:build !nosnowflake

package main

import _ "github.com/housekeep-sql/housekeep/dialects/snowflake"
