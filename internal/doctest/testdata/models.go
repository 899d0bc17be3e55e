package prelude

import (
	"context"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo"
	. "github.com/surewrite/surewrite/ablo/ablogen/example"
)

var (
	ctx    context.Context
	client *ablo.Client
	id     string
)
