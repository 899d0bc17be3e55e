package prelude

import (
	"context"

	"github.com/surewrite/surewrite/ablo"
	. "github.com/surewrite/surewrite/ablo/ablogen/example"
)

var (
	ctx    context.Context
	client *ablo.Client
)
