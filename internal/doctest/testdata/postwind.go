package prelude

import (
	"context"
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/api"
)

var (
	ctx              context.Context
	err              error
	client           *postwind.Client
	newList          postwind.NewList
	contact, created struct{ Email string }

	projectID, customerID, serverURL string

	findListByName func(context.Context) (postwind.List, bool, error)
)
